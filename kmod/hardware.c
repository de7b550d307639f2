/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "hardware.h"

#include <asm/asm.h>
#include <asm/msr.h>
#include <asm/processor.h>
#include <asm/special_insns.h>
#include <linux/sched/clock.h>
#include <linux/smp.h>
#include <linux/topology.h>
#include <linux/version.h>

#include "pmu/known_loop.h"

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 16, 0)
#define read_msr_safely rdmsrl_safe
#define write_msr_safely wrmsrl_safe
#else
#define read_msr_safely rdmsrq_safe
#define write_msr_safely wrmsrq_safe
#endif

/* Not the kernel's helper, whose header differs between versions. */
static struct pmu_cpuid port_cpuid(void* context __always_unused, uint32_t leaf, uint32_t subleaf) {
  struct pmu_cpuid answer;

  asm volatile("cpuid"
               : "=a"(answer.eax), "=b"(answer.ebx), "=c"(answer.ecx), "=d"(answer.edx)
               : "a"(leaf), "c"(subleaf));
  return answer;
}

static bool port_read(void* context __always_unused, uint32_t address, uint64_t* value) {
  return read_msr_safely(address, value) == 0;
}

static bool port_write(void* context __always_unused, uint32_t address, uint64_t value) {
  return write_msr_safely(address, value) == 0;
}

static void port_run_known_loop(void* context __always_unused) { pmu_run_known_loop(); }

const struct pmu_port perftally_port = {.cpuid = port_cpuid,
                                        .read = port_read,
                                        .write = port_write,
                                        .run_known_loop = port_run_known_loop};

uint64_t perftally_now_ns(void) { return local_clock(); }

int perftally_sibling(void) {
  int cpu;

  for_each_cpu(cpu, topology_sibling_cpumask(smp_processor_id())) {
    if (cpu != smp_processor_id()) return cpu;
  }
  return -1;
}

/* Reads CR4 directly, since newer kernels export their cached copy only to KVM. */
bool perftally_rdpmc_allowed(void) { return (native_read_cr4() & X86_CR4_PCE) != 0; }

/* A hypervisor may emulate the MSRs but not rdpmc, so a fault must not cause an oops. */
bool perftally_rdpmc(uint32_t operand, uint64_t* count) {
  uint32_t low = 0, high = 0, done = 0;

  asm volatile("1: rdpmc; inc %[done]; 2:\n" _ASM_EXTABLE(1b, 2b)
               : "+a"(low), "+d"(high), [done] "+r"(done)
               : "c"(operand)
               : "memory");
  *count = (uint64_t)high << 32 | low;
  return done != 0;
}
