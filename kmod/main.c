/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Handles loading and unloading the module, CPU hotplug, suspend and reboot. */
#include <linux/cpuhotplug.h>
#include <linux/module.h>
#include <linux/reboot.h>
#include <linux/smp.h>
#include <linux/suspend.h>

#include "holding.h"
#include "owner.h"
#include "pmu/events.h"
#include "tracking.h"

static enum cpuhp_state hotplug_state;

static void retire_here(void* unused __always_unused) {
  perftally_tracking_look();
  perftally_cpu_down();
}

/* The hotplug callbacks run on the CPU concerned, and on every online CPU at load and unload. */
static int come_online(unsigned cpu __always_unused) {
  local_irq_disable();
  perftally_cpu_up();
  local_irq_enable();
  return 0;
}

static int go_offline(unsigned cpu __always_unused) {
  local_irq_disable();
  retire_here(NULL);
  local_irq_enable();
  return 0;
}

static void evict_here(void* unused __always_unused) {
  perftally_tracking_look();
  perftally_evict();
}

/* Suspend clears the registers. Evict on resume too, since a counter can be claimed between the
 * notification and the suspend. */
static int evict_everywhere(struct notifier_block* block __always_unused,
                            unsigned long occasion __always_unused, void* data __always_unused) {
  on_each_cpu(evict_here, NULL, true);
  return NOTIFY_OK;
}
static struct notifier_block on_sleep = {.notifier_call = evict_everywhere};

/* After a kexec, Linux would take running counters for the firmware's. So stop them for good. */
static int retire_everywhere(struct notifier_block* block __always_unused,
                             unsigned long occasion __always_unused, void* data __always_unused) {
  on_each_cpu(retire_here, NULL, true);
  return NOTIFY_OK;
}
static struct notifier_block on_reboot = {.notifier_call = retire_everywhere};

/* Some hypervisors report counters in CPUID that do not work. Try two events, since one may be
 * filtered. Returns the problem, or null. */
static const char* try_counters(const struct pmu_cpu* cpu) {
  struct pmu_request requests[2] = {{.within = PMU_ALL_GENERAL}, {.within = 0}};
  struct perftally_holding holding = {0};
  bool proxy = false;
  int result;

  if (cpu == NULL || cpu->layout.scheme == PMU_NONE) return "this CPU reports none";
  pmu_portable_event(&cpu->layout, "cycles", &requests[0].config, &proxy);
  pmu_portable_event(&cpu->layout, "instructions", &requests[1].config, &proxy);
  requests[0].config |= PMU_USER;
  requests[1].config |= PMU_USER;
  result = perftally_hold(&holding, requests, ARRAY_SIZE(requests));
  perftally_let_go(&holding, U64_MAX);
  if (result == -ENODEV) return "their registers forget what is written";
  if (result == -EIO) return "their registers fault";
  if (requests[0].counter == PMU_DOES_NOT_COUNT && requests[1].counter == PMU_DOES_NOT_COUNT)
    return "they do not count";
  return NULL; /* If perf has the counters, later claims make the same test. */
}

static int check_counters(void) {
  const char* fault;
  bool reservable;

  local_irq_disable();
  fault = try_counters(perftally_this_cpu());
  reservable = fault != NULL || perftally_this_cpu()->layout.scheme != PMU_INTEL_V6;
  local_irq_enable();

  if (!reservable) pr_notice("perf may not heed our reservation of this CPU's counters\n");
  if (fault == NULL) return 0;
  pr_err("no usable performance counters: %s; in a VM, enable its virtual PMU\n", fault);
  return -ENODEV;
}

static int __init load(void) {
  int result = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "perftally:online", come_online, go_offline);

  if (result < 0) return result;
  hotplug_state = result;
  result = check_counters();
  if (result == 0) result = misc_register(&perftally_device);
  if (result != 0) {
    cpuhp_remove_state(hotplug_state);
    return result;
  }
  register_pm_notifier(&on_sleep);
  register_reboot_notifier(&on_reboot);
  return 0;
}

static void __exit unload(void) {
  unregister_reboot_notifier(&on_reboot);
  unregister_pm_notifier(&on_sleep);
  misc_deregister(&perftally_device);
  cpuhp_remove_state(hotplug_state); /* Also stops what other modules left tracked. */
  perftally_tracking_exit();
}

module_init(load);
module_exit(unload);
MODULE_DESCRIPTION("Programs Intel and AMD performance counters for perftally's direct engine");
MODULE_LICENSE("Dual MIT/GPL");
