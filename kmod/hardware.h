/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* All that the module asks of the CPU. Each call is about the CPU that makes it. */
#ifndef PERFTALLY_HARDWARE_H
#define PERFTALLY_HARDWARE_H

#include "pmu/port.h"

extern const struct pmu_port perftally_port;

uint64_t perftally_now_ns(void);
/* The other thread of this core, or -1. */
int perftally_sibling(void);

/* Whether the current process may run rdpmc. */
bool perftally_rdpmc_allowed(void);
/* False if it faults. Much quicker than reading the counter's register. */
bool perftally_rdpmc(uint32_t operand, uint64_t* count);

#endif
