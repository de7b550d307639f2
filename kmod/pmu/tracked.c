/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "tracked.h"

#include "events.h"

const char* const pmu_tracked_names[PMU_TRACKED_EVENTS] = {
    "instructions", "cycles", "loads", "stores", "llc-misses", "dtlb-misses"};

uint64_t pmu_uncontested_counters(const struct pmu_layout* layout) {
  uint64_t uncontested = layout->counters;

  for (unsigned event = 0; event < PMU_TRACKED_EVENTS; ++event) {
    uint64_t config = 0, able = 0;
    bool proxy = false;

    if (!pmu_portable_event(layout, pmu_tracked_names[event], &config, &proxy)) continue;
    able = pmu_counters_for(layout, config) & PMU_ALL_GENERAL;
    if (able != (pmu_usable_counters(layout) & PMU_ALL_GENERAL)) uncontested &= ~able;
  }
  return uncontested;
}
