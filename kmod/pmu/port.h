/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The callbacks through which the code in this folder accesses one CPU. The module and user
 * space each supply their own. */
#ifndef PERFTALLY_PMU_PORT_H
#define PERFTALLY_PMU_PORT_H

#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

struct pmu_cpuid {
  uint32_t eax, ebx, ecx, edx;
};

struct pmu_port {
  struct pmu_cpuid (*cpuid)(void* context, uint32_t leaf, uint32_t subleaf);
  /* False when the access faults or is denied. */
  bool (*read)(void* context, uint32_t address, uint64_t* value);
  bool (*write)(void* context, uint32_t address, uint64_t value);
  /* Runs pmu_run_known_loop() on that CPU. If null, counters are not tested. */
  void (*run_known_loop)(void* context);
  void* context;
};

#endif
