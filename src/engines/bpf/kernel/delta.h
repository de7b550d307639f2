// SPDX-License-Identifier: MIT OR GPL-2.0
// Subtracts two readings of a counter, and checks that the difference is possible. This is plain C,
// so that both the BPF program and the tests can run it.
#pragma once

#include <linux/types.h>

/// Laid out as struct bpf_perf_event_value.
struct tally_totals {
  __u64 value;
  __u64 enabled_ns;
  __u64 running_ns;
};

/// Bit flags, so that one charge can collect the faults of many time slices.
enum tally_fault {
  TALLY_UNREAD = 1,
  TALLY_EVICTED = 2,
  TALLY_BACKWARDS = 4,
  TALLY_RUNNING_EXCEEDS_ENABLED = 8,
  TALLY_ENABLED_EXCEEDS_ELAPSED = 16,
};

enum {
  /// The kernel extrapolates the times of an event that is not on a counter, and the next reading
  /// may correct them backwards. As an unsigned difference, such a step would be 10^19 ns.
  TALLY_JITTER_NS = 10000,
  /// The events' clock may tick in jiffies.
  TALLY_TICK_NS = 10000000,
};

/// Sets `delta` and returns 0, or returns a tally_fault.
static inline __attribute__((always_inline)) __u32 tally_delta(const struct tally_totals* before,
                                                               const struct tally_totals* after,
                                                               __u64 elapsed_ns,
                                                               struct tally_totals* delta) {
  const __s64 value = (__s64)(after->value - before->value);
  const __s64 running = (__s64)(after->running_ns - before->running_ns);
  __s64 enabled = (__s64)(after->enabled_ns - before->enabled_ns);
  if ((value | running) < 0) return TALLY_BACKWARDS;
  if (enabled < running) {
    if (enabled < -TALLY_JITTER_NS) return TALLY_BACKWARDS;
    if (enabled < running - TALLY_JITTER_NS) return TALLY_RUNNING_EXCEEDS_ENABLED;
    enabled = running;
  }
  if ((__u64)enabled > elapsed_ns + (elapsed_ns >> 7) + TALLY_TICK_NS) {
    return TALLY_ENABLED_EXCEEDS_ELAPSED;
  }
  delta->value = (__u64)value;
  delta->enabled_ns = (__u64)enabled;
  delta->running_ns = (__u64)running;
  return 0;
}
