/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The events of per-core tracking, which are started one at a time. */
#ifndef PERFTALLY_PMU_TRACKED_H
#define PERFTALLY_PMU_TRACKED_H

#include "layout.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PMU_TRACKED_EVENTS = 6 };
/* None outruns eight instructions a cycle at 4 GHz, and no core keeps that up. */
enum { PMU_TRACKED_MOST_PER_NS = 32 };
/* Their portable names, in the order of perftally_core_event. */
extern const char* const pmu_tracked_names[PMU_TRACKED_EVENTS];

/* The counters to try first: those that no tracked event with a placement rule could need.
 * A counter that runs cannot be moved to make room. */
uint64_t pmu_uncontested_counters(const struct pmu_layout* layout);

#ifdef __cplusplus
}
#endif

#endif
