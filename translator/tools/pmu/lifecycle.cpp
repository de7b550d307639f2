// How the emulated PMU follows threads through clone, exec and exit.

#include <linux/sched.h>
#include <sys/mman.h>

#include <ctime>

#include "translator/tools/pmu/calls/calls.hpp"
#include "translator/tools/pmu/descriptors.hpp"
#include "translator/tools/pmu/pages.hpp"
#include "translator/tools/pmu/pmu_tool.hpp"
#include "translator/tools/pmu/sampling/ring.hpp"

namespace perftally::translator::pmu {
namespace {

// A child enters itself in the ledger when it first runs, but its parent may open an event on it
// before that. Until then it is listed, without a lock, in Table::pending_children.

/// An entry packs a serial above a thread id, so that both change atomically.
constexpr unsigned tid_bits = 23;
constexpr Word tid_mask = (Word{1} << tid_bits) - 1;

std::atomic<Word>& entry_of(Word serial) {
  return table->pending_children[serial % Table::most_pending_children];
}

void set_pending_child_id(Word serial, int tid) {
  Word unnamed = serial << tid_bits;
  entry_of(serial).compare_exchange_strong(unnamed, unnamed | static_cast<Word>(tid));
}

void remove_pending_child(Word serial) {
  Word entry = entry_of(serial);
  while (entry >> tid_bits == serial && !entry_of(serial).compare_exchange_weak(entry, 0)) {
  }
}

Word serial_of_pending_child(int tid) {
  Word newest = 0;  // A child that was killed before it ran stays listed, and its id may recur.
  for (const Word entry : table->pending_children) {
    if ((entry & tid_mask) == static_cast<Word>(tid) && entry > newest) newest = entry;
  }
  return newest >> tid_bits;
}

bool is_clone_in_progress() {
  return std::ranges::any_of(table->pending_children,
                             [](Word entry) { return entry != 0 && (entry & tid_mask) == 0; });
}

Word serial_in_ledger(int tid) {
  Word newest = 0;  // An id may have been used before, by a thread that was killed.
  const std::uint32_t used = process.ledger->chunks_used;
  for (std::uint32_t index = 0; index < used && index < Ledger::most_chunks; ++index) {
    const Chunk& chunk = process.ledger->chunk[index];
    if (Chunk::state_of(chunk.tag) == Chunk::live_counter_page && chunk.tid == tid &&
        !chunk.foreign_tid && chunk.serial > newest)
      newest = chunk.serial;
  }
  return newest;
}

bool shares_files(const Thread& thread) { return (thread.clone_call.flags & CLONE_FILES) != 0; }

void end_counters(LockedTable& locked, Word serial) {
  locked.update([serial](const Counter& counter) { return counter.serial == serial; });
  for (Counter& counter : table->counters) {
    if (counter.serial == serial) end_counter(locked, counter);
  }
}

void apply_exec(LockedTable& locked, Word serial) {
  locked.update([serial](const Counter& counter) { return counter.serial == serial; });
  for (Counter& counter : table->counters) {
    if (counter.serial != serial || counter.ended) continue;
    if (counter.enable_on_exec) counter.enabled = true;
    // enable_on_exec works once, and later children inherit the event without it.
    counter.enable_on_exec = false;
    if (!counter.inherited) event_of(counter).attributes.enable_on_exec = 0;
    if (event_of(counter).attributes.remove_on_exec != 0) remove_at_exec(locked, counter);
  }
  ++table->changes;
}

}  // namespace

Word serial_of(Thread& caller, int tid) {
  if (tid == 0 || tid == caller.tid) return caller.ledger_serial;
  if (tid < 0) return 0;
  constexpr timespec nap{.tv_nsec = 1'000'000};
  // A thread moves to another counter page at an exec, and one pass may miss both.
  for (int naps = 0, quiet_passes = 0; naps < 2000 && quiet_passes < 2;) {
    const bool quiet = !is_clone_in_progress();
    Word serial = 0;
    if (!process.in_foreign_namespace) {
      // In this order: a child enters the ledger before it stops being pending.
      serial = serial_of_pending_child(tid);
      serial = std::max(serial, serial_in_ledger(tid));
    }
    for_each_thread(Locked{}, [&](const Thread& thread) {
      if (thread.tid == tid && !thread.closed) serial = thread.ledger_serial;
    });
    if (serial != 0) return runs_native_program(serial) ? 0 : serial;
    ++(quiet ? quiet_passes : naps);
    if (!quiet) sys(SYS_nanosleep, &nap, 0);
  }
  return 0;
}

void PmuTool::on_process_start(int ledger) {
  const long start =
      sys(SYS_mmap, 0, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED, ledger, table_offset);
  if (failed(start)) give_up_for_memory();
  table = pointer<Table>(static_cast<Address>(start));
  process.needs.splits_traces = true;
  process.needs.intercepts_counter_reads = true;
  process.needs.forbids_pauses = true;         // A real PMU counts the library's work too.
  process.needs.forbids_sandbox_files = true;  // Other processes must be able to trust the table.
}

void PmuTool::on_program_start(Thread& thread, const ExecData& inherited) {
  task_of(thread) = data_in(inherited).task;
  if (task_of(thread).files == 0) task_of(thread).files = thread.ledger_serial;
  // Read once now: until the first read, a flush of the code cache discards a thread's totals.
  lifetime_tally(Locked{}, thread);
  if (!in_use()) return;
  {
    LockedTable locked{thread};
    release_closed(locked);
    apply_exec(locked, thread.ledger_serial);
  }
  apply_table_changes(thread);
}

void PmuTool::before_exec(Thread& thread, ExecData& inherited) {
  data_in(inherited).task = {.before_exec = lifetime_tally(Locked{}, thread),
                             .files = task_of(thread).files};
}

// The parent sets up the child's counters, as it may open or close events before the child runs.
bool PmuTool::before_clone(Thread& parent) {
  const Word child = parent.clone_call.ledger_serial = ++process.ledger->last_serial;
  entry_of(child) = child << tid_bits;
  if (!in_use()) return false;
  LockedTable locked{parent};
  const bool is_thread = (parent.clone_call.flags & CLONE_THREAD) != 0;
  if (!is_thread || !shares_files(parent)) share_events(locked, shares_files(parent) ? 0 : child);
  update_pages(locked);
  return !inherit_counters(locked, child, is_thread);
}

void PmuTool::after_clone(Thread& parent, long result) {
  const Word child = parent.clone_call.ledger_serial;
  // An id from another PID namespace would mean nothing to others.
  const bool has_id = !failed(result) && !process.in_foreign_namespace;
  has_id ? set_pending_child_id(child, static_cast<int>(result)) : remove_pending_child(child);
  if (!in_use()) return;
  LockedTable locked{parent};
  // The parent does this, because the child might be stopped while it holds the table's lock.
  if (has_id && !shares_files(parent))
    set_pid_of_references(locked, child, static_cast<int>(result));
  if (!failed(result)) return;
  for (Counter& counter : table->counters) {
    if (counter.serial == child) end_counter(locked, counter);
  }
  release_all(locked, child);
}

void PmuTool::on_thread_start(Thread& child) {
  remove_pending_child(child.ledger_serial);
  task_of(child).before_exec = {};
  task_of(child).recheck = 1;
  if ((child.clone_call.flags & CLONE_VM) == 0) {
    forget_all_pages();
    forget_all_rings();
  }
  if (!shares_files(child)) task_of(child).files = child.ledger_serial;
}

void PmuTool::before_exit(Thread& thread, bool whole_process) {
  if (!in_use()) return;
  LockedTable locked{thread};
  bool files_stay = false;
  for_each_thread(locked.lock(), [&](Thread& other) {
    if (other.closed) return;
    const bool sibling = !thread.shares_only_memory && !other.shares_only_memory;
    if (&other == &thread || (whole_process && sibling)) {
      end_counters(locked, other.ledger_serial);
    } else if (task_of(other).files == task_of(thread).files) {
      files_stay = true;
    }
  });
  if (!files_stay) close_all(locked);
}

}  // namespace perftally::translator::pmu
