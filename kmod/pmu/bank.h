/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Claims free counters of one CPU, and later restores their registers. The module and user space
 * share this code.
 *
 * Nothing here sleeps, allocates or locks. The caller must serialise the calls for one CPU, and
 * must track who holds each counter, releasing it after its last holder. */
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
  PMU_NOT_KEPT /* A register ignored a write: the hypervisor only pretends to have it. */
};

/* Why a request got no counter. */
enum pmu_refusal {
  PMU_CANNOT_COUNT = -1, /* None of the allowed counters can count this event. */
  PMU_NO_FREE_COUNTER = -2,
  PMU_DOES_NOT_COUNT = -3 /* Each free counter failed to count the known loop. */
};

/* Part of the module's interface. */
struct pmu_request {
  uint64_t config; /* As in events.h, with PMU_USER, PMU_KERNEL or both. */
  uint64_t within; /* The counters to choose from. 0: all. */
  /* If not 0, the holder will only read, and may share a counter with the same `config`. */
  uint32_t shared;
  int32_t counter; /* Output: a counter's number, or a pmu_refusal. */
};
enum { PMU_MAX_REQUESTS = 32 };

/* A claimed counter's initial value. It is not 0, so that we notice if someone clears the
 * counter. */
#define PMU_FIRST_COUNT ((uint64_t)1 << 30)
/* The initial value in a VM if the event did not occur in the known loop. While the counter
 * still has this value, the hypervisor may be filtering the event. */
#define PMU_UNPROVEN_COUNT (PMU_FIRST_COUNT - 1)

/* One claimed counter, with all that is needed to restore it. */
struct pmu_slot {
  uint64_t config; /* The request's config. */
  /* The event select that we wrote. For a fixed counter, only its own bits are set. */
  uint64_t select;
  uint64_t old_select, old_count;
  bool was_enabled_globally, had_overflowed;
  bool shared;
  bool leads_pair; /* AMD: the next counter is merged with this one. */
};

/* The claimed counters of one CPU, or all zeros. It has no pointers, and is updated before each
 * register write, so that another process can clean up after one that died. */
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

/* Starts a counter for each request that can have one, preferring earlier requests. The second
 * counter of a pair is not reported: it is claimed and released with the first. A failure undoes
 * the whole call.
 *
 * Each counter is first tested on a known loop, and another is tried if it fails. */
enum pmu_status pmu_claim(const struct pmu_cpu* cpu, struct pmu_request* requests, unsigned count);

/* Restores the claimed counters among `counters`, except any that someone else has reprogrammed
 * and started. It continues after a failure, and a counter that it could not restore stays
 * claimed. */
enum pmu_status pmu_release(const struct pmu_cpu* cpu, uint64_t counters);

/* The claimed counters among `counters` that still count their event, and nothing else. */
uint64_t pmu_intact(const struct pmu_cpu* cpu, uint64_t counters);

/* The counters that are held or running, whoever started them. */
enum pmu_status pmu_find_busy(const struct pmu_cpu* cpu, uint64_t* busy);

#ifdef __cplusplus
}
#endif

#endif
