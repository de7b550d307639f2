#include "translator/linux/lifecycle.hpp"

#include <linux/sched.h>

#include <cerrno>

#include "translator/core/dispatch.hpp"
#include "translator/core/hooks.hpp"
#include "translator/core/library/audit.hpp"
#include "translator/core/reuse/reuse.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/linux/exec/sandbox_files.hpp"
#include "translator/linux/memory_calls.hpp"
#include "translator/linux/memory_limits.hpp"
#include "translator/linux/randomness.hpp"
#include "translator/linux/signals/signal_actions.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

ChildCounts children;

/// A result that is neither an errno nor a process id.
constexpr long no_room_for_child = -4095;

Word clone_flags(const SystemCall& call) {
  switch (call.number) {
    case SYS_clone:
      return call.arguments[0] & 0xffffffff;
    case SYS_clone3:
      return readable(call.arguments[0], sizeof(Word)) ? *pointer<Word>(call.arguments[0]) : 0;
    default:
      return call.number == old_call::vfork ? CLONE_VM | CLONE_VFORK : 0;
  }
}

void count_child(const Locked& /*lock*/, Thread& parent, Word flags) {
  const bool is_thread = (flags & CLONE_THREAD) != 0;
  ++(is_thread ? parent.threads_started : parent.processes_started);
  ++(is_thread ? children.threads : children.processes);
}

/// Forks under the lock, so that the child's copy of our data is consistent.
long fork(Thread& thread, Word flags) {
  const Locked lock;
  save_code_before_fork(lock, flags);
  if (process.launched()) note_code_to_inherit(lock);
  hooks::before_fork(lock);
  const long result = spawn(&thread, &thread);
  if (!failed(result)) count_child(lock, thread, flags);
  return result;
}

Thread* prepare_child(Thread& parent, Word flags) {
  const Locked lock;
  Thread* child = allocate_thread(lock);
  if (child == nullptr) return nullptr;
  if (!process.launched() && (flags & CLONE_SIGHAND) != 0) expect_native_threads(lock);
  copy_program_state(parent, *child);
  child->deferred = parent.deferred.load();
  child->clone_call = parent.clone_call;
  child->ledger_serial = parent.clone_call.ledger_serial;
  child->shares_only_memory = (flags & CLONE_THREAD) == 0 || parent.shares_only_memory;
  child->pid_namespace = parent.pid_namespace;
  if ((flags & CLONE_THREAD) == 0) ++process.sharers;
  hooks::on_child_prepared(lock, parent, *child);
  return child;
}

/// A fatal signal must be able to end the wait in vfork, so unblock those that have no handler.
void let_default_signals_in(const Thread& thread) {
  SignalSet unhandled = 0;
  for (SignalSet left = thread.deferred; left != 0; left &= left - 1) {
    const int signal = __builtin_ctzll(left) + 1;
    if (action_of(signal).handler == 0) unhandled |= set_of(signal);
  }
  if (unhandled != 0) sys(SYS_rt_sigprocmask, SIG_UNBLOCK, &unhandled, 0, sizeof unhandled);
}

long start_in_same_memory(Thread& parent, Word flags) {
  Thread* child = prepare_child(parent, flags);
  if (child == nullptr) return no_room_for_child;
  const Word serial = child->serial;
  if ((flags & CLONE_VFORK) != 0) let_default_signals_in(parent);
  const long result = spawn(&parent, child);
  // After vfork the child has exec'd or died, perhaps without cleaning up or releasing the lock.
  const bool gone = failed(result) || (flags & CLONE_VFORK) != 0;
  if (gone) child->serial_that_left = serial;
  const Locked lock;
  if (!failed(result)) count_child(lock, parent, flags);
  // The parent may wait for the thread by its id before the thread has run.
  if (!gone && (flags & CLONE_THREAD) != 0 && child->serial == serial)
    child->tid = static_cast<int>(result);
  if (gone && child->serial == serial) {
    hooks::on_thread_lost(lock, *child, /*is_alive=*/false);
    child->in_use = 0;
  }
  return result;
}

void begin_forked(Thread& thread) {
  Locked::reset();
  const Locked lock;
  for_each_thread(lock, [&thread](Thread& other) {
    if (&other != &thread) other.in_use = 0;
  });
  thread.shares_only_memory = false;
  process.history.locks_below = 0;
  forget_code_lost_in_fork(lock);
  note_inherited_code(lock);
  disown_new_code(lock);
  hooks::after_fork_in_child(lock, thread);
}

/// `stat` cannot tell when a thread of another PID namespace has died, and would never free its
/// counter page. So before the process exits, stop its other threads and end their counter pages.
void exit_with_other_threads(const Locked& lock, const SystemCall& call) {
  bool is_shared = false;
  for_each_thread(lock, [&](const Thread& other) { is_shared |= other.shares_only_memory; });
  if (is_shared || all_threads_closed(lock)) return;
  code_cache(lock).evacuate(lock);
  for_each_thread(
      lock, [&lock](Thread& other) { hooks::on_thread_lost(lock, other, /*is_alive=*/true); });
  static_cast<void>(call.make());
}

}  // namespace

void on_clone(Thread& thread, const SystemCall& call) {
  const Word flags = clone_flags(call);
  if ((flags & (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID)) != 0) open_sandbox_files(thread);
  if (process.limits_memory) make_room_for_child(thread);
  thread.clone_call = {.flags = flags, .seed = next_random(thread)};
  long result = -ENOMEM;
  if (!hooks::before_clone(thread))
    result = (flags & CLONE_VM) != 0 ? start_in_same_memory(thread, flags) : fork(thread, flags);
  hooks::after_clone(thread, result);
  if (result == no_room_for_child) {
    postpone_system_call(thread);
    stop_translating(thread, NativeReason::no_memory);
  }
  answer(thread, result);
}

void begin_child(Thread* child) {
  Thread& thread = *child;
  const Word flags = thread.clone_call.flags;
  make_current(thread);
  thread.random_state = thread.clone_call.seed;
  // getppid() gives 0 if the parent is in another PID namespace.
  if ((flags & CLONE_THREAD) == 0 && sys(SYS_getppid) == 0) {
    process.in_foreign_namespace = true;
    thread.pid_namespace = thread.serial;
  }
  if ((flags & CLONE_VM) == 0) begin_forked(thread);
  if (process.launched() && (flags & CLONE_CLEAR_SIGHAND) != 0) catch_fatal_faults(Locked{});
  hooks::on_thread_start(thread);
  answer(thread, 0);
  if (!process.launched()) continue_natively(thread);
}

void on_exit(Thread& thread, const SystemCall& call) {
  hooks::before_exit(thread, call.number == SYS_exit_group);
  {
    const Locked lock;
    close_thread(lock, thread);
    const bool is_last = call.number == SYS_exit_group || all_threads_closed(lock);
    if (is_last) save_code_before_exit(lock, thread);
    if (is_last) look_for_stale_code_at_end(lock, thread);
    if (call.number == SYS_exit_group && process.in_foreign_namespace && process.launched())
      exit_with_other_threads(lock, call);
    if (!process.launched() && all_threads_closed(lock)) unwrap_signal_actions(lock);
  }
  if (call.number == SYS_exit_group) sys(SYS_exit_group, call.arguments[0]);
  end_thread(call.arguments[0]);
}

ChildCounts child_counts(const Locked& /*lock*/) { return children; }

}  // namespace perftally::translator
