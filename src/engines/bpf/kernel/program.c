// SPDX-License-Identifier: MIT OR GPL-2.0
// The bpf engine's kernel side. Whenever a CPU switches from one subject to another, it reads the
// counters and charges the difference to the subject that ran. interface.h defines those terms.
#include <linux/bpf.h>
#include <linux/errno.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "engines/bpf/kernel/interface.h"
#include "engines/bpf/kernel/kernel_types.h"

char licence[] SEC("license") = "Dual MIT/GPL";

const volatile struct tally_settings settings;
struct tally_globals globals;

// User space sets the sizes that depend on the events and on the CPUs.
#define MAP(kind, key_bytes, value_bytes, entries) \
  struct {                                         \
    __uint(type, BPF_MAP_TYPE_##kind);             \
    __uint(key_size, key_bytes);                   \
    __uint(value_size, value_bytes);               \
    __uint(max_entries, entries);                  \
  }

MAP(PERF_EVENT_ARRAY, 4, 4, 1) counters SEC(".maps");  // By CPU, then by event.
MAP(ARRAY, 4, 8, 1) cpus SEC(".maps");
MAP(HASH, sizeof(struct tally_key), 8, 1) table_0 SEC(".maps");
MAP(HASH, sizeof(struct tally_key), 8, 1) table_1 SEC(".maps");
MAP(ARRAY, 4, 8, 1) empty_charge SEC(".maps");
MAP(RINGBUF, 0, 0, 1) notices SEC(".maps");
MAP(HASH, sizeof(struct tally_wanted), 1, 1) wanted SEC(".maps");
MAP(HASH, 8, 1, 1) members SEC(".maps");  // Keyed by task address, which exec does not change.

enum membership { COUNTED, AWAITS_EXEC };

static __always_inline void notify(void* notice, __u64 size) {
  if (bpf_ringbuf_output(&notices, notice, size, 0)) __sync_fetch_and_add(&globals.lost_notices, 1);
}

static __always_inline void ask_for_collection(void) {
  struct tally_notice notice = {.kind = TALLY_COLLECT_NOW};
  notify(&notice, sizeof notice);
}

static __always_inline __u64 subject_of(struct task_struct* task) {
  if (settings.mode == TALLY_CGROUPS) return task->cgroups->dfl_cgrp->kn->id;
  if (settings.mode == TALLY_WHOLE_CPUS) return TALLY_TARGET;
  const __u8* membership = bpf_map_lookup_elem(&members, &task);
  return membership && *membership == COUNTED ? TALLY_TARGET : TALLY_NOBODY;
}

/// Returns the fault, or 0.
static __always_inline __u32 read_counter(__u32 index, __u64 now_ns, struct tally_totals* totals) {
  long failure;
  if (settings.has_times) {
    failure = bpf_perf_event_read_value(&counters, index, (void*)totals, sizeof *totals);
  } else {
    // Without times, user space must make sure that the counter ran throughout.
    totals->value = bpf_perf_event_read(&counters, index);
    totals->enabled_ns = totals->running_ns = now_ns;
    failure = totals->value >= (__u64)-4095 ? (long)totals->value : 0;
  }
  if (!failure) return 0;
  return failure == -EBUSY ? TALLY_EVICTED : TALLY_UNREAD;
}

static __always_inline struct tally_entry* find_charge(struct tally_cpu* state, __u32 cpu) {
  const struct tally_key key = {.subject = state->subject, .cpu = cpu};
  const __u32 table = state->table & 1;
  struct tally_entry* charge =
      table ? bpf_map_lookup_elem(&table_1, &key) : bpf_map_lookup_elem(&table_0, &key);
  if (charge) return charge;

  const __u32 first = 0;
  const void* empty = bpf_map_lookup_elem(&empty_charge, &first);
  if (!empty) return NULL;
  void* map = table ? (void*)&table_1 : (void*)&table_0;
  bpf_map_update_elem(map, &key, empty, BPF_NOEXIST);
  __sync_fetch_and_add(&globals.charges[table], 1);
  if (globals.charges[table] >= settings.crowded_at && !state->asked_to_empty) {
    state->asked_to_empty = 1;
    ask_for_collection();
  }
  return bpf_map_lookup_elem(map, &key);
}

/// Whether the running task changed cgroups unnoticed, and was still charged to its old one.
static __always_inline int is_misattributed(const struct tally_cpu* state) {
  return settings.mode == TALLY_CGROUPS && globals.moved_ns > state->since_ns &&
         state->subject != subject_of(bpf_get_current_task_btf());
}

/// Charges the current time slice to its subject, and starts a slice for `next`.
static __always_inline void switch_subject(struct tally_cpu* state, __u32 cpu, __u64 next) {
  struct tally_entry* charge = NULL;
  if (state->subject != TALLY_NOBODY) {
    charge = find_charge(state, cpu);
    if (!charge) state->outcome |= TALLY_LOST_SLICES;
  }
  const __u64 now_ns = bpf_ktime_get_ns();
  const __u64 since_ns = state->since_ns;
  if (is_misattributed(state) && charge) state->outcome |= TALLY_MISATTRIBUTED;
  state->subject = next;
  state->since_ns = now_ns;

  struct tally_entry* last = (struct tally_entry*)(state + 1);
  const __u32 events = settings.events;
  for (__u32 event = 0; event < events; ++event, ++last) {
    struct tally_totals now, delta = {};
    const __u32 unread = read_counter(cpu * events + event, now_ns, &now);
    if (charge) {
      struct tally_entry* sum = &charge[event];
      __u64 faults = unread | last->faults;
      if (!faults) faults = tally_delta(&last->totals, &now, now_ns - since_ns, &delta);
      // A hypervisor or an NMI may have paused this CPU since we read the clock.
      if (faults == TALLY_ENABLED_EXCEEDS_ELAPSED) {
        faults = tally_delta(&last->totals, &now, bpf_ktime_get_ns() - since_ns, &delta);
      }
      sum->faults |= faults;
      sum->totals.value += delta.value;
      sum->totals.enabled_ns += delta.enabled_ns;
      sum->totals.running_ns += delta.running_ns;
    }
    last->totals = now;
    last->faults = unread;
  }
}

static __always_inline void begin_slice(__u64 subject, int even_if_same) {
  __u32 cpu = bpf_get_smp_processor_id();
  struct tally_cpu* state = bpf_map_lookup_elem(&cpus, &cpu);
  if (!state || (state->subject == subject && !even_if_same) || !state->started) return;
  // Where tracepoints can be preempted, a switch may come in the middle of an exec or an exit.
  if (state->busy) {
    state->outcome |= TALLY_LOST_SLICES;
    return;
  }
  state->busy = 1;
  barrier();
  switch_subject(state, cpu, subject);
  barrier();
  state->busy = 0;
}

static __always_inline void run_for(__u64 subject) { begin_slice(subject, 0); }

/// User space runs this on each CPU. It charges the current time slice, and switches tables.
SEC("raw_tp")
int tally_collect(const __u64* arguments) {
  __u32 cpu = bpf_get_smp_processor_id();
  struct tally_cpu* state = bpf_map_lookup_elem(&cpus, &cpu);
  if (!state || state->busy) return TALLY_BUSY;
  switch_subject(state, cpu, subject_of(bpf_get_current_task_btf()));
  state->started = 1;
  const __u32 table = arguments[0] & 1;
  state->table = table;
  globals.charges[table ^ 1] = 0;
  const int outcome = state->outcome | (globals.lost_tasks ? TALLY_LOST_TASKS : 0);
  state->outcome = state->asked_to_empty = 0;
  return outcome;
}

SEC("tp_btf/sched_switch")
int tally_switch(void* const* arguments) {
  run_for(subject_of(arguments[2]));
  return 0;
}

// Cgroups

/// Runs at each step of a CPU going offline, since the CPU cannot be collected afterwards.
SEC("tp_btf/cpuhp_enter")
int tally_hotplug(void* const* arguments __attribute__((unused))) {
  begin_slice(subject_of(bpf_get_current_task_btf()), 1);
  return 0;
}

/// When a running task changes cgroups, the perf_event controller interrupts the task's CPU and
/// waits for the interrupt to finish. This runs at the end of such interrupts.
static __always_inline int after_interrupt(void) {
  __u32 cpu = bpf_get_smp_processor_id();
  const struct tally_cpu* state = bpf_map_lookup_elem(&cpus, &cpu);
  if (state && !state->busy) run_for(subject_of(bpf_get_current_task_btf()));
  return 0;
}

SEC("raw_tp/call_function_single_exit")
int tally_x86_call(void) { return after_interrupt(); }

SEC("raw_tp/call_function_exit")
int tally_x86_broadcast(void) { return after_interrupt(); }

SEC("raw_tp/ipi_exit")
int tally_arm_ipi(void) { return after_interrupt(); }

/// Whether moving a task between cgroups interrupts its CPU. The kernel enables perf_event below
/// the root only after the root's controllers have been changed once, as systemd does at boot.
static __always_inline int moves_interrupt(const struct cgroup_root* root) {
  if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id)) return 0;
  const __u64 controller = bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id);
  return root->cgrp.subtree_ss_mask >> controller & 1;
}

SEC("tp_btf/cgroup_attach_task")
int tally_move(void* const* arguments) {
  const struct cgroup* destination = arguments[0];
  struct task_struct* moved = arguments[2];
  struct task_struct* current = bpf_get_current_task_btf();
  run_for(subject_of(current));
  if (destination->root->hierarchy_id != 0 || moves_interrupt(destination->root)) return 0;
  // The moved task may be running on another CPU, which need not switch for a long time.
  if (moved != current || moved->signal->nr_threads > 1) {
    globals.moved_ns = bpf_ktime_get_ns();
    ask_for_collection();
  }
  return 0;
}

static __always_inline int notify_of_cgroup(struct cgroup* cgroup, enum tally_notice_kind kind) {
  if (cgroup->root->hierarchy_id != 0) return 0;  // A hierarchy of version 1.
  struct {
    struct tally_notice notice;
    char name[TALLY_NAME_SIZE];
  } record = {.notice = {.kind = kind, .cgroup = cgroup->kn->id}};
  if (kind != TALLY_CGROUP_MADE) {
    notify(&record.notice, sizeof record.notice);
    return 0;
  }
  record.notice.parent = cgroup->self.parent->cgroup->kn->id;
  bpf_probe_read_kernel_str(record.name, sizeof record.name, cgroup->kn->name);
  notify(&record, sizeof record);
  return 0;
}

SEC("tp_btf/cgroup_mkdir")
int tally_mkdir(void* const* arguments) {
  return notify_of_cgroup(arguments[0], TALLY_CGROUP_MADE);
}

SEC("tp_btf/cgroup_rmdir")
int tally_rmdir(void* const* arguments) {
  return notify_of_cgroup(arguments[0], TALLY_CGROUP_REMOVED);
}

SEC("tp_btf/cgroup_release")
int tally_release(void* const* arguments) {
  return notify_of_cgroup(arguments[0], TALLY_CGROUP_RELEASED);
}

// Tasks

static __always_inline void add_member(struct task_struct* task, __u8 membership) {
  if (bpf_map_update_elem(&members, &task, &membership, BPF_ANY)) globals.lost_tasks = 1;
}

/// Whether user space asked for the task, by its id in the PID namespace of depth `level`.
static __always_inline int is_wanted(struct task_struct* task, __u64 level, __u32 is_process) {
  const char* numbers = (const char*)&BPF_CORE_READ(task, thread_pid)->numbers;
  const struct upid* own = (const void*)(numbers + level * bpf_core_type_size(struct upid));
  const struct tally_wanted key = {.id = (__u32)BPF_CORE_READ(own, nr), .is_process = is_process};
  return bpf_map_lookup_elem(&wanted, &key) != NULL;
}

/// User space runs this on every task that it can see, to find the target's tasks.
SEC("iter/task")
int tally_find(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || (task->flags & PF_EXITING)) return 0;
  const __u64 level = bpf_get_current_task_btf()->thread_pid->level;
  if (is_wanted(task, level, 0) || is_wanted(task->group_leader, level, 1)) {
    add_member(task, settings.from_exec ? AWAITS_EXEC : COUNTED);
  }
  return 0;
}

SEC("tp_btf/task_newtask")
int tally_fork(void* const* arguments) {
  struct task_struct* child = arguments[0];
  if (settings.inherit && subject_of(bpf_get_current_task_btf()) == TALLY_TARGET) {
    add_member(child, COUNTED);
  } else if (bpf_map_lookup_elem(&members, &child)) {
    // Drop any stale entry at this address, left by a task that exited during tally_find.
    bpf_map_delete_elem(&members, &child);
  }
  return 0;
}

SEC("tp_btf/sched_process_exec")
int tally_exec(void* const* arguments) {
  struct task_struct* task = arguments[0];
  __u8* membership = bpf_map_lookup_elem(&members, &task);
  if (!membership) return 0;
  *membership = COUNTED;
  run_for(TALLY_TARGET);
  return 0;
}

SEC("tp_btf/sched_process_exit")
int tally_exit(void* const* arguments) {
  struct task_struct* task = arguments[0];
  if (!bpf_map_lookup_elem(&members, &task)) return 0;
  bpf_map_delete_elem(&members, &task);
  run_for(TALLY_NOBODY);
  return 0;
}
