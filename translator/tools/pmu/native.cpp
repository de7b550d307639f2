#include "translator/tools/pmu/native.hpp"

#include <fcntl.h>

#include "translator/tools/pmu/descriptors.hpp"
#include "translator/tools/pmu/pages.hpp"

namespace perftally::translator::pmu {
namespace {

/// A descriptor that was withdrawn for an exec, and a copy of it that the exec will close.
struct Withdrawn {
  Word serial;  ///< Of the thread that execs. 0 marks a free slot.
  int descriptor;
  int copy;
};
Pool<Withdrawn, 4096> withdrawn;

std::atomic<std::uint64_t>& native_mark(Word serial) {
  return table->native_programs[serial % Table::most_native_programs];
}

void mark_counters(Word serial, bool native) {
  for (Counter& counter : table->counters) {
    if (counter.serial == serial) counter.native = native;
  }
  ++table->changes;
}

/// Puts a descriptor in its place on which every use gives EBADF. Its number stays taken.
void withdraw(int descriptor, bool closes_at_exec) {
  const File placeholder{sys(SYS_open, "/", O_PATH | O_CLOEXEC)};
  if (failed(sys(SYS_dup3, placeholder.get(), descriptor, closes_at_exec ? O_CLOEXEC : 0)))
    sys(SYS_close, descriptor);
  remark(Remark::withdrawn);
}

/// Calls `visit` with each descriptor that only we can read right, and whether exec closes it.
template <class Visitor>
void for_each_emulated(Visitor visit) {
  for_each_descriptor([&](int descriptor) {
    const Word id = id_of(descriptor);
    for (const OpenEvent& event : table->events) {
      if (id != 0 && event.id == id && needs_correction(event))
        visit(descriptor, sys(SYS_fcntl, descriptor, F_GETFD) == FD_CLOEXEC);
    }
  });
}

}  // namespace

void go_native(Thread& thread) {
  if (!in_use()) return;
  LockedTable books{thread};
  mark_counters(thread.ledger_serial, true);
  for_each_emulated(withdraw);
  if (!thread.shares_only_memory) withdraw_pages(books);
  release_closed(books);
}

void prepare_native_exec(Thread& thread) {
  task_of(thread).execs_natively = true;
  native_mark(thread.ledger_serial) = thread.ledger_serial;
  if (!in_use()) return;
  const LockedTable books{thread};
  mark_counters(thread.ledger_serial, true);
  for_each_emulated([&](int descriptor, bool closes_at_exec) {
    if (closes_at_exec) return;
    if (Withdrawn* slot = take_slot(withdrawn, &Withdrawn::serial)) {
      *slot = {thread.ledger_serial, descriptor,
               static_cast<int>(sys(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, 0))};
    }
    withdraw(descriptor, false);
  });
}

void cancel_native_exec(Thread& thread) {
  task_of(thread).execs_natively = false;
  native_mark(thread.ledger_serial) = 0;
  const LockedTable books{thread};
  mark_counters(thread.ledger_serial, false);
  for (Withdrawn& one : withdrawn) {
    if (one.serial != thread.ledger_serial) continue;
    sys(SYS_dup2, one.copy, one.descriptor);
    sys(SYS_close, one.copy);
    --table->remarks[static_cast<std::size_t>(Remark::withdrawn)];
    free_slot(withdrawn, &Withdrawn::serial, one);
  }
}

void prepare_native_start(Word serial) {
  if (table == nullptr || serial == 0) return;
  mark_counters(serial, true);
  for_each_emulated(withdraw);
}

bool runs_native_program(Word serial) { return serial != 0 && native_mark(serial) == serial; }

}  // namespace perftally::translator::pmu
