// SPDX-License-Identifier: MIT OR GPL-2.0
// The types that the BPF program and user space share.
//
// A "subject" is what counts are attributed to: a cgroup's id, or else TALLY_TARGET. A "charge" is
// the sum of the counts of one subject on one CPU since the last collection.
#pragma once

#include "engines/bpf/kernel/delta.h"

enum {
  TALLY_MOST_EVENTS = 128,
  TALLY_NAME_SIZE = 256,
};

/// What the subjects are.
enum tally_mode { TALLY_WHOLE_CPUS, TALLY_CGROUPS, TALLY_TASKS };
enum { TALLY_NOBODY = 0, TALLY_TARGET = 1 };

/// Fixed before loading, so the verifier removes the branches that do not apply.
struct tally_settings {
  __u32 mode;
  __u32 events;
  __u32 crowded_at;  ///< At this many charges in a table, user space is asked to collect.
  __u32 has_times;   ///< Whether the kernel offers bpf_perf_event_read_value.
  __u32 inherit;
  __u32 from_exec;
};

/// One event's sum in a charge. An entry that follows a `tally_cpu` holds the last reading instead.
struct tally_entry {
  struct tally_totals totals;
  __u64 faults;
};

/// The key of a charge. The value is a tally_entry for each event.
struct tally_key {
  __u64 subject;
  __u64 cpu;
};

/// The state of one CPU. A tally_entry for each event follows it.
struct tally_cpu {
  __u64 subject;  ///< The subject that is running.
  __u64 since_ns;
  __u32 started;
  __u32 table;  ///< Which of the two tables the CPU writes. User space empties the other.
  __u32 busy;
  __u16 outcome;  ///< tally_outcome bits since the last collection.
  __u16 asked_to_empty;
};

/// What a collection returns, as bits.
enum tally_outcome {
  TALLY_BUSY = 1,  ///< The call interrupted the program on that CPU, and did nothing.
  TALLY_LOST_SLICES = 2,
  TALLY_LOST_TASKS = 4,     ///< A new task could not be tracked. Never cleared.
  TALLY_MISATTRIBUTED = 8,  ///< A task was charged to a cgroup that it had left.
};

enum tally_notice_kind {
  TALLY_COLLECT_NOW,
  TALLY_CGROUP_MADE,
  TALLY_CGROUP_REMOVED,
  TALLY_CGROUP_RELEASED,  ///< The cgroup's last exiting task has gone too.
};

/// A record in the ring buffer. After TALLY_CGROUP_MADE, the cgroup's name follows.
struct tally_notice {
  __u64 kind;
  __u64 cgroup;
  __u64 parent;
};

/// The BPF program's global variables.
struct tally_globals {
  __u64 charges[2];  ///< The number of charges in each table.
  __u64 moved_ns;    ///< When a task last changed cgroups without its CPU being interrupted.
  __u64 lost_notices;
  __u64 lost_tasks;
};

/// A key of the `wanted` map: an id in perftally's own PID namespace.
struct tally_wanted {
  __u32 id;
  __u32 is_process;
};
