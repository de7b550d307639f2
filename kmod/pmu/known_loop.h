/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* A loop with known counts, on which each counter is tested before it is used. */
#ifndef PERFTALLY_PMU_KNOWN_LOOP_H
#define PERFTALLY_PMU_KNOWN_LOOP_H

#include "port.h"

enum { PMU_LOOP_TURNS = 1000, PMU_LOOP_INSTRUCTIONS = 4 * PMU_LOOP_TURNS /* At least. */ };

/* Each iteration has a load, a store, a conditional branch that is not taken, and a jump. The
 * first load misses every cache. */
static inline void pmu_run_known_loop(void) {
#ifdef __x86_64__
  uint32_t turns = PMU_LOOP_TURNS, cell = 0, copy = 0;

  __asm__ __volatile__(
      "clflush %[cell]; mfence\n"
      "1: movl %[cell], %[copy]; movl %[turns], %[cell]; decl %[turns]; jz 2f; jmp 1b\n"
      "2: lfence"
      : [turns] "+r"(turns), [cell] "+m"(cell), [copy] "=&r"(copy)
      :
      : "cc", "memory");
#endif
}

#endif
