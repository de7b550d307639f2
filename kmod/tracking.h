/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The internal interface of per-core tracking. Its public one is perftally_core.h. */
#ifndef PERFTALLY_TRACKING_H
#define PERFTALLY_TRACKING_H

/* Updates this CPU's totals, before its counters are taken away. Needs interrupts off. */
void perftally_tracking_look(void);
void perftally_tracking_exit(void);

#endif
