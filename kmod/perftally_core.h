/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Per-core tracking, for other kernel modules. See docs/reference/module.md.
 *
 * Each call acts on the core that makes it, so the caller must stay there from one to the next.
 * Counts include user and kernel mode, whatever runs. No call sleeps, and all work with interrupts
 * off, though not in an NMI. They return 0 or minus errno:
 *
 *   EINVAL      no such event, or a null `value`
 *   ENXIO       this core is not initialised, or is going offline
 *   ENOENT      the event is not tracked on this core
 *   EOPNOTSUPP  this core has no such event
 *   ENOSPC      no counter is free
 *   EBUSY       perf or the NMI watchdog has reserved the counters
 *   EIO, ENODEV a register faulted, or forgot what was written */
#ifndef PERFTALLY_CORE_H
#define PERFTALLY_CORE_H

#include <linux/types.h>

enum perftally_core_event {
  PERFTALLY_CORE_INSTRUCTIONS,
  PERFTALLY_CORE_CLOCK, /* Core cycles. */
  PERFTALLY_CORE_LOADS,
  PERFTALLY_CORE_STORES,
  PERFTALLY_CORE_CACHE_MISSES, /* Of the last level. */
  PERFTALLY_CORE_TLB_MISSES    /* Of data. */
};

/* Flags of a value, as in perftally.h. */
enum {
  PERFTALLY_PROXY = 1, /* The core's event only approximates the requested one. */
  /* The counter was lost or overwritten since the start, or, in a VM, has never counted. */
  PERFTALLY_DISTURBED = 4
};

/* Calls nest. A second init resets nothing, and the last deinit stops all tracking. */
int perftally_core_init(void);
int perftally_core_deinit(void);

/* These nest too. The last stop restores the counter. */
int perftally_core_start_tracking(enum perftally_core_event event);
int perftally_core_stop_tracking(enum perftally_core_event event);

/* The count since the first start. With null `flags`, it skips the checks and reads only the
 * counter. */
int perftally_core_get_value(enum perftally_core_event event, u64* value, unsigned* flags);

#endif
