/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Decides which counter each request gets, without touching any register. */
#ifndef PERFTALLY_PMU_PLACEMENT_H
#define PERFTALLY_PMU_PLACEMENT_H

#include "bank.h"

/* Sets each request's `counter` to a pmu_refusal, to one of `idle`, or to one of `shareable`
 * that already counts the same config. Shared requests for the same config get the same counter. */
void pmu_place(const struct pmu_cpu* cpu, uint64_t idle, uint64_t shareable,
               struct pmu_request* requests, unsigned count);

#endif
