// What the emulated PMU does when a thread leaves the translator. Native code is not counted, and
// would read the dummy's 0 from an emulated event. Both become errors: reading an event that has
// missed work fails, and the native code's descriptors of emulated events are withdrawn.

#include <fcntl.h>

#include "translator/tools/pmu/descriptors.hpp"
#include "translator/tools/pmu/pages.hpp"
#include "translator/tools/pmu/pmu_tool.hpp"

namespace perftally::translator::pmu {
namespace {

/// A descriptor withdrawn for an exec, and a close-on-exec copy to restore if the exec fails.
struct Withdrawn {
  Word serial;  ///< The serial of the thread that execs. 0 marks a free slot.
  int descriptor;
  int copy;
};
LazyStatic<Pool<Withdrawn, 4096>> withdrawn;

std::atomic<std::uint64_t>& native_mark(Word serial) {
  return table->native_programs[serial % Table::most_native_programs];
}

void mark_counters(Word serial, bool native) {
  for (Counter& counter : table->counters) {
    if (counter.serial == serial) counter.native = native;
  }
  ++table->changes;
}

/// Replaces the descriptor with one on which every use gives EBADF, so its number stays taken.
void withdraw(int descriptor, bool closes_at_exec) {
  const File placeholder{sys(SYS_openat, AT_FDCWD, "/", O_PATH | O_CLOEXEC)};
  if (failed(sys(SYS_dup3, placeholder.get(), descriptor, closes_at_exec ? O_CLOEXEC : 0)))
    sys(SYS_close, descriptor);
  remark(Remark::withdrawn);
}

/// Calls `visit` with each descriptor that native code would misread, and its close-on-exec flag.
template <class Visitor>
void for_each_emulated(Visitor visit) {
  for_each_descriptor([&](int descriptor) {
    const OpenEvent* event = find_event(event_id_of(descriptor));
    if (event != nullptr && needs_correction(*event))
      visit(descriptor, sys(SYS_fcntl, descriptor, F_GETFD) == FD_CLOEXEC);
  });
}

}  // namespace

void PmuTool::before_native(Thread& thread) {
  if (!in_use()) return;
  LockedTable locked{thread};
  mark_counters(thread.ledger_serial, true);
  for_each_emulated(withdraw);
  if (!thread.shares_only_memory) withdraw_pages(locked);
  release_closed(locked);
}

void PmuTool::before_native_exec(Thread& thread) {
  task_of(thread).execs_natively = true;
  native_mark(thread.ledger_serial) = thread.ledger_serial;
  if (!in_use()) return;
  const LockedTable locked{thread};
  mark_counters(thread.ledger_serial, true);
  for_each_emulated([&](int descriptor, bool closes_at_exec) {
    if (closes_at_exec) return;
    if (Withdrawn* slot = take_slot(*withdrawn, &Withdrawn::serial)) {
      *slot = {thread.ledger_serial, descriptor,
               static_cast<int>(sys(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, 0))};
    }
    withdraw(descriptor, false);
  });
}

// Undoes before_native_exec(), if the exec has failed or a signal came first.
void PmuTool::after_system_call(Thread& thread) {
  if (!std::exchange(task_of(thread).execs_natively, false)) return;
  native_mark(thread.ledger_serial) = 0;
  const LockedTable locked{thread};
  mark_counters(thread.ledger_serial, false);
  for (Withdrawn& one : *withdrawn) {
    if (one.serial != thread.ledger_serial) continue;
    sys(SYS_dup3, one.copy, one.descriptor, 0);
    sys(SYS_close, one.copy);
    --table->remarks[static_cast<std::size_t>(Remark::withdrawn)];
    free_slot(*withdrawn, &Withdrawn::serial, one);
  }
}

void PmuTool::on_start_failed(Word serial, const ExecData& /*inherited*/) {
  if (table == nullptr || serial == 0) return;
  mark_counters(serial, true);
  for_each_emulated(withdraw);
}

bool runs_native_program(Word serial) { return serial != 0 && native_mark(serial) == serial; }

}  // namespace perftally::translator::pmu
