/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Finds the cases in which a counter accepts an event but would not count it correctly. */
#ifndef PERFTALLY_PMU_QUIRKS_H
#define PERFTALLY_PMU_QUIRKS_H

#include "layout.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether the event is one of Intel's architectural events that CPUID reports as absent. */
bool pmu_is_absent(const struct pmu_layout* layout, uint64_t config);
/* Whether the code may mean another event, or none, on another model of the vendor's CPUs. */
bool pmu_depends_on_model(const struct pmu_layout* layout, uint64_t config);
/* Whether the event also depends on an extra MSR, which we do not manage. */
bool pmu_needs_extra_register(const struct pmu_layout* layout, uint64_t config);

/* For PMU_SIBLING_LEAKS: the other hardware thread's use of the affected counters, as sets of
 * counters. All zeros without the erratum or without SMT. */
struct pmu_sibling {
  uint64_t running;
  uint64_t leaking; /* Their events may be added to our counter of the same number. */
  uint64_t used;    /* Like `leaking`, but also with the events that have been stopped. */
};
enum { PMU_LEAKY_COUNTERS = 4 };
/* Adds one of the sibling's counters, given its select register. */
void pmu_note_sibling(struct pmu_sibling* sibling, unsigned counter, uint64_t select);
/* The counters on which `config` would be corrupted by the sibling, or corrupt it. */
uint64_t pmu_clashing_counters(const struct pmu_sibling* sibling, uint64_t config);

/* The minimum count of `config` in pmu_run_known_loop(). 0 if the event need not occur there. */
uint64_t pmu_known_minimum(const struct pmu_layout* layout, uint64_t config);

#ifdef __cplusplus
}
#endif

#endif
