/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The module's only access to the hardware, which tests replace with a model. Each function acts
 * on the calling CPU. */
#ifndef PERFTALLY_HARDWARE_H
#define PERFTALLY_HARDWARE_H

#include "pmu/port.h"

extern const struct pmu_port perftally_port;

uint64_t perftally_now_ns(void);
/* The other thread of this core, or -1. */
int perftally_sibling(void);

/* Whether the current process may run rdpmc. */
bool perftally_rdpmc_allowed(void);
/* Returns false if rdpmc faults. Much faster than reading the counter's MSR. */
bool perftally_rdpmc(uint32_t operand, uint64_t* count);

#endif
