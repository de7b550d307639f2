/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Tracks who holds which counters of each CPU. A holder is an open /dev/perftally, or an event
 * of per-core tracking.
 *
 * Call these functions with interrupts off. They act on the calling CPU only, which is why they
 * need no lock. Those that return int give 0 or minus errno. */
#ifndef PERFTALLY_HOLDING_H
#define PERFTALLY_HOLDING_H

#include "pmu/bank.h"

/* One holder's counters on one CPU. Initialise it with zeros. */
struct perftally_holding {
  uint64_t counters;
  /* Counters that were taken away from this holder, and that it has not released yet. It is not
   * given these again, since it would mistake the new event's count for the old one's. */
  uint64_t lost;
  uint64_t era; /* If the CPU's era is later, the counters were taken away. */
};

/* Called when this CPU goes online or offline, and when the module is loaded or unloaded. */
void perftally_cpu_up(void);
void perftally_cpu_down(void);
/* Restores all of this CPU's counters, whoever holds them. */
void perftally_evict(void);

/* Null unless perftally_cpu_up() is in effect on this CPU. */
const struct pmu_cpu* perftally_this_cpu(void);

/* Like pmu_claim(), with the errors of PERFTALLY_CLAIM. */
int perftally_hold(struct perftally_holding* holding, struct pmu_request* requests, unsigned count);
/* Releases counters. A counter is restored when its last holder releases it. */
int perftally_let_go(struct perftally_holding* holding, uint64_t counters);
uint64_t perftally_held(const struct perftally_holding* holding);

#endif
