/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The six events of per-core tracking (perftally_core.h), and the choice of counters for them. */
#ifndef PERFTALLY_PMU_TRACKED_H
#define PERFTALLY_PMU_TRACKED_H

#include "layout.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PMU_TRACKED_EVENTS = 6 };
/* A limit on their rate: eight instructions a cycle at 4 GHz, which no core sustains. */
enum { PMU_TRACKED_MOST_PER_NS = 32 };
/* Their portable names, in the order of perftally_core_event. */
extern const char* const pmu_tracked_names[PMU_TRACKED_EVENTS];

/* The counters to try first: those that no constrained tracked event could need. Events are
 * started one at a time, and a running one cannot be moved to make room. */
uint64_t pmu_uncontested_counters(const struct pmu_layout* layout);

#ifdef __cplusplus
}
#endif

#endif
