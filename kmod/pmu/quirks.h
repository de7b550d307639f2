/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What keeps an event from counting rightly although a counter accepts it. */
#ifndef PERFTALLY_PMU_QUIRKS_H
#define PERFTALLY_PMU_QUIRKS_H

#include "layout.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether it is one of Intel's architectural events, and CPUID says that it is absent. */
bool pmu_is_absent(const struct pmu_layout* layout, uint64_t config);
/* Whether what it counts depends on a further register, which we neither own nor set. */
bool pmu_needs_extra_register(const struct pmu_layout* layout, uint64_t config);

/* For PMU_SIBLING_LEAKS: what the core's other thread has on the counters that the erratum affects.
 * All zeros where there is no such erratum or thread. */
struct pmu_sibling {
  uint64_t running;
  uint64_t leaking; /* Their events may be added to our counter of the same number. */
};
enum { PMU_LEAKY_COUNTERS = 4 };
/* Whether this select has an event that leaks, or is perf's, which may switch to one at any time.
 */
bool pmu_may_leak(uint64_t select);
/* Adds one of the sibling's counters, given its select register. */
void pmu_note_sibling(struct pmu_sibling* sibling, unsigned counter, uint64_t select);
/* The counters on which `config` would be corrupted by the sibling, or corrupt it. */
uint64_t pmu_clashing_counters(const struct pmu_sibling* sibling, uint64_t config);

/* The least that `config` counts in pmu_run_known_loop(), in both modes. 0 if it need not count. */
uint64_t pmu_known_minimum(const struct pmu_layout* layout, uint64_t config);

#ifdef __cplusplus
}
#endif

#endif
