/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Reserves the counters through the kernel's own mechanism, so that we never use them at the
 * same time as perf or the NMI watchdog.
 *
 * The reservation covers all CPUs. Like perf, we reserve every counter or none. These functions
 * may be called with interrupts off. */
#ifndef PERFTALLY_RESERVATION_H
#define PERFTALLY_RESERVATION_H

#include "pmu/layout.h"

/* False if someone else has reserved them. Each success needs one perftally_unreserve(). */
bool perftally_reserve(const struct pmu_layout* layout);
void perftally_unreserve(void);

#endif
