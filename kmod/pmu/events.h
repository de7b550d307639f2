/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Looks up a CPU's events and counter constraints in the tables of data/.
 *
 * A `config` has the layout of the event-select register, without the enable bit. On Intel,
 * event 0 with unit mask n means fixed counter n - 1. */
#ifndef PERFTALLY_PMU_EVENTS_H
#define PERFTALLY_PMU_EVENTS_H

#include "layout.h"

#ifdef __cplusplus
extern "C" {
#endif

struct pmu_core_names {
  const char* microarchitecture; /* Both are "" for a CPU that the tables do not know. */
  const char* libpfm_pmu;
  const char* linux_pmu; /* "cpu", or in a hybrid CPU "cpu_core", "cpu_atom" or "cpu_lowpower". */
};
struct pmu_core_names pmu_name_core(const struct pmu_layout* layout);

/* The CPU's microarchitecture as data/counter_rules.inc names it. */
const char* pmu_core_in_rules(const struct pmu_layout* layout);

/* Finds the event for a portable `name`, such as "loads". False if this CPU has none. `config`
 * gets no privilege bits. `proxy` is set if the event only approximates the name's meaning. */
bool pmu_portable_event(const struct pmu_layout* layout, const char* name, uint64_t* config,
                        bool* proxy);

/* The general counters that data/counter_rules.inc allows for `config`. The CPU may have fewer. */
uint64_t pmu_placement_rule(enum pmu_vendor vendor, const char* microarchitecture, uint64_t config);
/* The counters that can count `config`. None if it sets a bit outside the layout's select_bits. */
uint64_t pmu_counters_for(const struct pmu_layout* layout, uint64_t config);
/* Whether the event needs an even counter and the odd one after it. */
bool pmu_takes_pair(const struct pmu_layout* layout, uint64_t config);

#ifdef __cplusplus
}
#endif

#endif
