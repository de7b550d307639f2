/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The ioctl interface of /dev/perftally.
 *
 * Each open file is an "owner" of counters. Its counters are released when the process that
 * opened it closes it or dies. A forked child can neither use them nor keep them held. Every
 * command names a CPU, and fails with ENXIO if that CPU is offline. */
#ifndef PERFTALLY_DEVICE_H
#define PERFTALLY_DEVICE_H

#include <linux/ioctl.h>

#include "pmu/bank.h"

#define PERFTALLY_DEVICE "/dev/perftally"

struct perftally_description {
  uint32_t cpu;
  uint16_t rdpmc_allowed; /* In the calling process, at this moment. */
  uint16_t rdpmc_faults;  /* rdpmc faults even in kernel mode. */
  uint32_t perf_in_use;   /* If set, a claim would fail with EBUSY. */
  uint32_t unused;
  uint64_t busy; /* As pmu_find_busy(). */
  struct pmu_layout layout;
};

struct perftally_claim {
  uint32_t cpu;
  uint32_t count;
  struct pmu_request requests[PMU_MAX_REQUESTS];
};

struct perftally_counter_set {
  uint32_t cpu;
  uint32_t unused;
  uint64_t counters;
};

struct perftally_register {
  uint32_t cpu;
  uint32_t address;
  uint64_t value;
};

#define PERFTALLY_IOCTL_TYPE 0xb9

#define PERFTALLY_DESCRIBE _IOWR(PERFTALLY_IOCTL_TYPE, 0x40, struct perftally_description)
/* Like pmu_claim(). Fails with EBUSY if perf or the NMI watchdog has reserved the counters, with
 * ENODEV for PMU_NOT_KEPT, and with EIO if a register faulted. One release frees a counter, even
 * if several claims returned it. */
#define PERFTALLY_CLAIM _IOWR(PERFTALLY_IOCTL_TYPE, 0x41, struct perftally_claim)
/* Releases those counters of the set that this owner holds. */
#define PERFTALLY_RELEASE _IOW(PERFTALLY_IOCTL_TYPE, 0x42, struct perftally_counter_set)
/* Reduces the set to the counters that this owner holds and that pass pmu_intact(). */
#define PERFTALLY_CHECK _IOWR(PERFTALLY_IOCTL_TYPE, 0x43, struct perftally_counter_set)
/* Fails with EPERM unless the address passes pmu_is_counter_register(). */
#define PERFTALLY_READ _IOWR(PERFTALLY_IOCTL_TYPE, 0x44, struct perftally_register)
/* Fails with EPERM unless the address is the count register of an unshared counter of this
 * owner. */
#define PERFTALLY_WRITE _IOW(PERFTALLY_IOCTL_TYPE, 0x45, struct perftally_register)

#endif
