/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The MSR addresses of each pmu_scheme. An address of 0 means that there is no such register. */
#ifndef PERFTALLY_PMU_REGISTERS_H
#define PERFTALLY_PMU_REGISTERS_H

#include "layout.h"

#ifdef __cplusplus
extern "C" {
#endif

uint32_t pmu_count_address(const struct pmu_layout* layout, unsigned counter);
/* The event-select register. All fixed counters share one, with four bits each. */
uint32_t pmu_select_address(const struct pmu_layout* layout, unsigned counter);

struct pmu_globals {
  uint32_t control, status, clear;
};
struct pmu_globals pmu_global_addresses(const struct pmu_layout* layout);

/* The counter whose count register is at `address`, or -1. */
int pmu_counter_at(const struct pmu_layout* layout, uint32_t address);
/* Whether `address` is a count, a select, the global control or the global status of this CPU. */
bool pmu_is_counter_register(const struct pmu_layout* layout, uint32_t address);

#ifdef __cplusplus
}
#endif

#endif
