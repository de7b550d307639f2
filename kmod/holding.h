/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Who holds which counters of each CPU.
 *
 * A CPU's state is changed only on that CPU with interrupts off, so it needs no lock. Every call
 * here must be made that way. Those that return int give 0 or minus errno. */
#ifndef PERFTALLY_HOLDING_H
#define PERFTALLY_HOLDING_H

#include "pmu/bank.h"

/* What one holder has of one CPU. It starts as zeros. */
struct perftally_holding {
  uint64_t counters;
  /* Taken from it, and not yet let go. It is not given these again: it would read the new event as
   * the old one. */
  uint64_t lost;
  uint64_t era; /* The counters are lost if the CPU's has moved on. */
};

/* This CPU comes into use, and goes out of it. */
void perftally_cpu_up(void);
void perftally_cpu_down(void);
/* Restores all of its counters, whoever holds them. */
void perftally_evict(void);

/* Null while this CPU is out of use. */
const struct pmu_cpu* perftally_this_cpu(void);

/* As pmu_claim(), with the errors of PERFTALLY_CLAIM. */
int perftally_hold(struct perftally_holding* holding, struct pmu_request* requests, unsigned count);
/* A counter is restored when its last holder lets go. */
int perftally_let_go(struct perftally_holding* holding, uint64_t counters);
uint64_t perftally_held(const struct perftally_holding* holding);

#endif
