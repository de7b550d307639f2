/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Takes the place of kmod/hardware.c, with a modelled PMU for each CPU. */
#include <asm/nmi.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/reboot.h>
#include <linux/vmalloc.h>

#include "control.h"
#include "hardware.h"
#include "pmu/known_loop.h"

static char* preset = "skylake";
module_param(preset, charp, 0444);
MODULE_PARM_DESC(preset, "The CPU to model, as in pmu_model.h");

static struct model_machine* machine;

static struct pmu_model* this_model(void) {
  WARN_ONCE(!irqs_disabled(), "a register is used with interrupts on");
  return &machine->cpus[smp_processor_id()];
}

static struct pmu_cpuid port_cpuid(void* context __always_unused, uint32_t leaf, uint32_t subleaf) {
  const struct pmu_model_leaf answer = pmu_model_cpuid(this_model(), leaf, subleaf);

  return (struct pmu_cpuid){answer.eax, answer.ebx, answer.ecx, answer.edx};
}

static bool port_read(void* context __always_unused, uint32_t address, uint64_t* value) {
  return pmu_model_read(this_model(), address, value);
}

static bool port_write(void* context __always_unused, uint32_t address, uint64_t value) {
  return pmu_model_write(this_model(), address, value);
}

static void port_run_known_loop(void* context __always_unused) {
  pmu_model_run_loop(this_model(), PMU_MODEL_KERNEL, PMU_LOOP_TURNS);
}

const struct pmu_port perftally_port = {.cpuid = port_cpuid,
                                        .read = port_read,
                                        .write = port_write,
                                        .run_known_loop = port_run_known_loop};
EXPORT_SYMBOL(perftally_port);

uint64_t perftally_now_ns(void) { return this_model()->elapsed_ns; }
EXPORT_SYMBOL(perftally_now_ns);

/* The two CPUs are threads of one core. */
int perftally_sibling(void) { return smp_processor_id() ^ 1; }
EXPORT_SYMBOL(perftally_sibling);

bool perftally_rdpmc_allowed(void) { return machine->rdpmc_allowed; }
EXPORT_SYMBOL(perftally_rdpmc_allowed);

bool perftally_rdpmc(uint32_t operand, uint64_t* count) {
  if (machine->rdpmc_faults || !pmu_model_rdpmc(this_model(), operand, count)) return false;
  if (machine->retired_per_rdpmc != 0) {
    pmu_model_retire(this_model(), PMU_MODEL_KERNEL, machine->retired_per_rdpmc);
  }
  ++machine->looks;
  return true;
}
EXPORT_SYMBOL(perftally_rdpmc);

static BLOCKING_NOTIFIER_HEAD(before_reboot);

int model_register_reboot_notifier(struct notifier_block* block) {
  return blocking_notifier_chain_register(&before_reboot, block);
}
EXPORT_SYMBOL(model_register_reboot_notifier);

int model_unregister_reboot_notifier(struct notifier_block* block) {
  return blocking_notifier_chain_unregister(&before_reboot, block);
}
EXPORT_SYMBOL(model_unregister_reboot_notifier);

static int map_machine(struct file* file __always_unused, struct vm_area_struct* area) {
  return remap_vmalloc_range(area, machine, 0);
}

static long play_kernel(struct file* file __always_unused, unsigned command,
                        unsigned long address) {
  switch (command) {
    case MODEL_RESERVE_COUNT:
      return reserve_perfctr_nmi(address) ? 0 : -EBUSY;
    case MODEL_RESERVE_SELECT:
      return reserve_evntsel_nmi(address) ? 0 : -EBUSY;
    case MODEL_RELEASE_COUNT:
      release_perfctr_nmi(address);
      return 0;
    case MODEL_RELEASE_SELECT:
      release_evntsel_nmi(address);
      return 0;
    case MODEL_ANNOUNCE_REBOOT:
      return notifier_to_errno(blocking_notifier_call_chain(&before_reboot, SYS_RESTART, NULL));
    default:
      return -ENOTTY;
  }
}

static const struct file_operations operations = {
    .owner = THIS_MODULE, .mmap = map_machine, .unlocked_ioctl = play_kernel};
static struct miscdevice device = {
    .minor = MISC_DYNAMIC_MINOR, .name = "pmu_model", .fops = &operations};

static int __init load(void) {
  int result = nr_cpu_ids <= MODEL_CPUS ? 0 : -EINVAL;

  machine = vmalloc_user(sizeof(*machine));
  if (machine == NULL) return -ENOMEM;
  machine->rdpmc_allowed = true;
  for (unsigned cpu = 0; cpu < MODEL_CPUS; ++cpu) {
    if (!pmu_model_init_preset(&machine->cpus[cpu], preset)) result = -EINVAL;
  }
  if (result == 0) result = misc_register(&device);
  if (result != 0) vfree(machine);
  return result;
}

static void __exit unload(void) {
  misc_deregister(&device);
  vfree(machine);
}

module_init(load);
module_exit(unload);
MODULE_DESCRIPTION("Modelled PMUs for perftally's tests");
MODULE_LICENSE("Dual MIT/GPL");
