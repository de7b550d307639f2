// SPDX-License-Identifier: MIT OR GPL-2.0
// What the BPF program and user space both know.
#pragma once

#include "engines/bpf/kernel/delta.h"

enum {
  TALLY_MOST_EVENTS = 128,
  TALLY_NAME_SIZE = 256,
};

/// What is told apart. A subject is a cgroup's id, or else TALLY_TARGET.
enum tally_mode { TALLY_WHOLE_CPUS, TALLY_CGROUPS, TALLY_TASKS };
enum { TALLY_NOBODY = 0, TALLY_TARGET = 1 };

/// Fixed before loading, so the verifier removes the branches that do not apply.
struct tally_settings {
  __u32 mode;
  __u32 events;
  __u32 crowded_at;  ///< With this many bookings in a table, user space is asked to empty it.
  __u32 has_times;   ///< Whether the kernel offers bpf_perf_event_read_value.
  __u32 inherit;
  __u32 from_exec;
};

/// One event's part of a booking; in `tally_cpu`, its last reading.
struct tally_entry {
  struct tally_totals totals;
  __u64 faults;
};

/// A booking's key. Its value is an entry for each event.
struct tally_key {
  __u64 subject;
  __u64 cpu;
};

/// An entry for each event follows it.
struct tally_cpu {
  __u64 subject;  ///< Whose slice is running.
  __u64 since_ns;
  __u32 started;
  __u32 table;  ///< Which of the two it books into. User space empties the other.
  __u32 busy;
  __u16 outcome;  ///< What has gone wrong since the last collection, as tally_outcome.
  __u16 asked_to_empty;
};

/// What a collection returns, as bits.
enum tally_outcome {
  TALLY_BUSY = 1,  ///< It interrupted another part of the program, and did nothing.
  TALLY_LOST_SLICES = 2,
  TALLY_LOST_TASKS = 4,  ///< A new task could not be followed. It stays set.
  TALLY_MISBOOKED = 8,   ///< A task was booked to a cgroup that it had left.
};

enum tally_notice_kind {
  TALLY_COLLECT_NOW,
  TALLY_CGROUP_MADE,
  TALLY_CGROUP_REMOVED,
  TALLY_CGROUP_RELEASED,  ///< The last of its exiting tasks has gone too.
};

/// A record in the ring. For a cgroup that was made, its name follows.
struct tally_notice {
  __u64 kind;
  __u64 cgroup;
  __u64 parent;
};

/// The program's variables.
struct tally_globals {
  __u64 bookings[2];  ///< In each table.
  __u64 moved_ns;     ///< When a task last changed cgroups without an interrupt.
  __u64 lost_notices;
  __u64 lost_tasks;
};

/// A key of the `wanted` map: an id in perftally's own PID namespace.
struct tally_wanted {
  __u32 id;
  __u32 is_process;
};
