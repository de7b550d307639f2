/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Takes free counters of one CPU, and gives them back as they were found.
 *
 * Nothing here sleeps, allocates or locks. The caller keeps calls on one bank apart, and knows who
 * holds which counter: it releases one when its last holder lets go. */
#ifndef PERFTALLY_PMU_BANK_H
#define PERFTALLY_PMU_BANK_H

#include "layout.h"
#include "quirks.h"

#ifdef __cplusplus
extern "C" {
#endif

enum pmu_status {
  PMU_OK,
  PMU_READ_FAILED,
  PMU_WRITE_FAILED,
  PMU_NOT_KEPT /* A register forgot what was written: a hypervisor only pretends to have it. */
};

/* Why a request got no counter. */
enum pmu_refusal {
  PMU_CANNOT_COUNT = -1, /* No counter of this CPU could, within those that were named. */
  PMU_NO_FREE_COUNTER = -2,
  PMU_DOES_NOT_COUNT = -3 /* Each free counter accepted it, and then failed its trial. */
};

/* Part of the module's interface. */
struct pmu_request {
  uint64_t config; /* As in events.h, with PMU_USER, PMU_KERNEL or both. */
  uint64_t within; /* The counters to choose from. 0: all. */
  /* Not 0: the holder will only read, so one counter can serve all such requests for `config`. */
  uint32_t shared;
  int32_t counter; /* The answer: a counter's number, or a pmu_refusal. */
};
enum { PMU_MAX_REQUESTS = 32 };

/* What a claimed counter starts from. It is not 0, so that it shows if someone clears it. */
#define PMU_FIRST_COUNT ((uint64_t)1 << 30)
/* What it starts from in a guest, if its event did not occur in the trial. Until it has moved on,
 * a count of 0 may only mean that the hypervisor filters the event. */
#define PMU_UNPROVEN_COUNT (PMU_FIRST_COUNT - 1)

struct pmu_slot {
  uint64_t config; /* That of the request. */
  uint64_t select; /* What we wrote. For a fixed counter, the whole register with only its bits. */
  uint64_t old_select, old_count;
  bool was_enabled_globally, had_overflowed;
  bool shared;
  bool leads_pair; /* The next counter goes with this one. */
};

/* All zeros when nothing is held. It has no pointers, and is filled in before each write, so that
 * another process can release what a dead one left in it. */
struct pmu_bank {
  uint64_t held;
  struct pmu_slot slots[PMU_COUNTERS];
};

struct pmu_cpu {
  struct pmu_port port;
  struct pmu_layout layout;
  struct pmu_bank* bank;
  struct pmu_sibling sibling; /* The caller keeps it up to date. */
};

/* Starts a counter for each request that can have one; earlier ones win. The second counter of a
 * pair is not in the answer: it comes and goes with the first. A failure undoes the whole call.
 *
 * Each counter first has a trial on a known loop, and another is tried if it fails. */
enum pmu_status pmu_claim(const struct pmu_cpu* cpu, struct pmu_request* requests, unsigned count);

/* Restores those of `counters` that are held, but leaves alone one that someone else has since
 * started for themselves. After a failure it goes on, and what it could not restore stays held. */
enum pmu_status pmu_release(const struct pmu_cpu* cpu, uint64_t counters);

/* Those of `counters` that are held, and still count what they were told to, and only that. */
uint64_t pmu_intact(const struct pmu_cpu* cpu, uint64_t counters);

/* The counters that are held or running, whoever started them. */
enum pmu_status pmu_find_busy(const struct pmu_cpu* cpu, uint64_t* busy);

#ifdef __cplusplus
}
#endif

#endif
