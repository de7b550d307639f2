#include "translator/tools/pmu/lifecycle.hpp"

#include <linux/sched.h>
#include <sys/mman.h>

#include "translator/tools/pmu/calls/calls.hpp"
#include "translator/tools/pmu/descriptors.hpp"
#include "translator/tools/pmu/pages.hpp"
#include "translator/tools/pmu/pending_children.hpp"
#include "translator/tools/pmu/sampling/ring.hpp"

namespace perftally::translator::pmu {
namespace {

bool shares_files(const Thread& thread) { return (thread.birth.flags & CLONE_FILES) != 0; }

void end_counters(LockedTable& books, Word serial) {
  books.settle([serial](const Counter& counter) { return counter.serial == serial; });
  for (Counter& counter : table->counters) {
    if (counter.serial == serial) end_counter(books, counter);
  }
}

void apply_exec(LockedTable& books, Word serial) {
  books.settle([serial](const Counter& counter) { return counter.serial == serial; });
  for (Counter& counter : table->counters) {
    if (counter.serial != serial || counter.ended) continue;
    if (counter.enable_on_exec) counter.enabled = true;
    // It works once, and children that are born later copy the event as it is then.
    counter.enable_on_exec = false;
    if (!counter.inherited) event_of(counter).enable_on_exec = false;
    if (event_of(counter).remove_on_exec) remove_at_exec(books, counter);
  }
  ++table->changes;
}

}  // namespace

void map_table(int ledger) {
  const long start =
      sys(SYS_mmap, 0, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED, ledger, table_offset);
  if (failed(start)) give_up_for_memory();
  table = pointer<Table>(static_cast<Address>(start));
}

void begin_program(Thread& thread, const Task& task) {
  task_of(thread) = task;
  if (task.files == 0) task_of(thread).files = thread.ledger_serial;
  // Threads keep their totals only from the first time that one is read.
  lifetime_tally(Locked{}, thread);
  if (!in_use()) return;
  {
    LockedTable books{thread};
    release_closed(books);
    apply_exec(books, thread.ledger_serial);
  }
  catch_up(thread);
}

Task task_for_exec(Thread& thread) {
  return {.before_exec = lifetime_tally(Locked{}, thread), .files = task_of(thread).files};
}

bool prepare_birth(Thread& parent) {
  const Word child = parent.birth.ledger_serial = ++process.ledger->last_serial;
  announce_birth(child);
  if (!in_use()) return true;
  LockedTable books{parent};
  if (!shares_files(parent)) copy_holds(books, child);
  return inherit_counters(books, child, (parent.birth.flags & CLONE_THREAD) != 0);
}

void after_clone(Thread& parent, long result) {
  const Word child = parent.birth.ledger_serial;
  // An id from another PID namespace would mean nothing to others.
  const bool has_id = !failed(result) && !process.in_foreign_namespace;
  has_id ? name_birth(child, static_cast<int>(result)) : forget_birth(child);
  if (!in_use()) return;
  LockedTable books{parent};
  // The child could do this, but it might be stopped while it holds the lock.
  if (has_id && !shares_files(parent)) sign_holds(books, child, static_cast<int>(result));
  if (!failed(result)) return;
  for (Counter& counter : table->counters) {
    if (counter.serial == child) end_counter(books, counter);
  }
  release_all(books, child);
}

void complete_birth(Thread& child) {
  forget_birth(child.ledger_serial);
  task_of(child).before_exec = {};
  task_of(child).recheck = 1;
  if ((child.birth.flags & CLONE_VM) == 0) {
    forget_all_pages();
    forget_all_rings();
  }
  if (!shares_files(child)) task_of(child).files = child.ledger_serial;
}

void end_task(Thread& thread, bool whole_process) {
  if (!in_use()) return;
  LockedTable books{thread};
  bool files_stay = false;
  for_each_thread(books.lock(), [&](Thread& other) {
    if (other.closed) return;
    const bool sibling = !thread.shares_only_memory && !other.shares_only_memory;
    if (&other == &thread || (whole_process && sibling)) {
      end_counters(books, other.ledger_serial);
    } else if (task_of(other).files == task_of(thread).files) {
      files_stay = true;
    }
  });
  if (!files_stay) release_all(books, task_of(thread).files);
}

}  // namespace perftally::translator::pmu
