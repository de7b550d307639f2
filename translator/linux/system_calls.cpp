#include "translator/linux/system_calls.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <cerrno>

#include "translator/core/code_files.hpp"
#include "translator/core/dispatch.hpp"
#include "translator/core/hooks.hpp"
#include "translator/core/library/audit.hpp"
#include "translator/core/pause.hpp"
#include "translator/linux/exec/sandbox_files.hpp"
#include "translator/linux/freezing/kernel_writes.hpp"
#include "translator/linux/lifecycle.hpp"
#include "translator/linux/memory_calls.hpp"
#include "translator/linux/memory_limits.hpp"
#include "translator/linux/randomness.hpp"
#include "translator/linux/signals/rseq.hpp"
#include "translator/linux/signals/signal_actions.hpp"
#include "translator/linux/signals/signals.hpp"
#include "translator/x86_64/linux/kernel_abi.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

void on_prctl(Thread& thread, const SystemCall& call) {
  // The kernel would test the address of our system call instruction, not the program's.
  if (call.integer(0) == PR_SET_SYSCALL_USER_DISPATCH) return answer(thread, -EINVAL);
  if (call.integer(0) == PR_SET_SECCOMP) check_filter(thread, call);
  if (call.integer(0) != PR_SET_NAME) return pass_to_kernel(thread);
  const long result = call.make();
  hooks::on_thread_renamed(thread);
  answer(thread, result);
}

/// Handles a call that stops a thread in our address space, as LeakSanitizer makes. The target must
/// not stop while it holds the lock, because the caller needs the lock to resume it.
void stop_thread(Thread& thread, const SystemCall& call, int target) {
  long result = 0;
  bool is_ours = false;
  {
    const Locked lock;
    for_each_thread(lock, [&](const Thread& other) { is_ours |= other.tid == target; });
    is_ours = is_ours && target != thread.tid;
    if (is_ours) result = call.make();
    if (is_ours && result == 0 && call.number == SYS_ptrace)
      sys(SYS_waitid, P_PID, target, 0, WSTOPPED | WEXITED | WNOWAIT | __WALL, 0);
  }
  is_ours ? answer(thread, result) : pass_to_kernel(thread);
}

void on_ptrace(Thread& thread, const SystemCall& call) {
  const Word request = call.arguments[0];
  if (request == PTRACE_TRACEME) {
    postpone_system_call(thread);
    fall_back_to_native(thread, NativeReason::traced);
  }
  if ((request == PTRACE_ATTACH || request == PTRACE_SEIZE) && process.launched())
    process.ledger->tracing = true;
  if ((request == PTRACE_POKETEXT || request == PTRACE_POKEDATA) && process.launched()) {
    process.ledger->has_patches = true;
    note_patching_of_others();
  }
  if (request == PTRACE_ATTACH && process.sharers != 0)
    return stop_thread(thread, call, call.integer(1));
  pass_to_kernel(thread);
}

void on_fcntl(Thread& thread, const SystemCall& call) {
  constexpr int beyond_any_limit = 1 << 20;
  const int descriptor = call.integer(0);
  const int command = call.integer(1);
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) note_chosen_descriptor(call.integer(2));
  if ((command == F_SETLK || command == F_SETLKW) && descriptor >= process.history.locks_below &&
      descriptor < beyond_any_limit) {
    process.history.locks_below = descriptor + 1;
  }
  pass_to_kernel(thread);
}

void on_limit(Thread& thread, const SystemCall& call) {
  if (!sets_memory_limit(call)) return pass_to_kernel(thread);
  answer(thread, call.make());
  note_memory_limit(thread);
}

void on_rseq(Thread& thread, const SystemCall& call) {
  // Without rseq, allocators keep a cache for each thread, so counts do not depend on scheduling.
  if (process.launched()) return answer(thread, -ENOSYS);
  unregister_own_rseq_area(thread);
  const long result = call.make();
  if (result == 0)
    thread.rseq.area = call.integer(2) == 0 ? pointer<RseqArea>(call.arguments[0]) : nullptr;
  answer(thread, result);
}

/// Handles the calls after which a deferred signal would be lost, or would reach another handler.
void on_call_without_signals(Thread& thread, const SystemCall& call) {
  hold_signals(thread);
  if (thread.stands_in_for != nullptr) {
    postpone_system_call(thread);
    return continue_translated(end_pause(thread));
  }
  if (thread.signal_waiting) {
    thread.signal_waiting = false;
    postpone_system_call(thread);
    return continue_translated(thread);
  }
  switch (call.number) {
    case SYS_rt_sigreturn:
      return return_from_handler(thread);
    case SYS_execve:
    case SYS_execveat:
      return on_exec(thread, call);
    case SYS_exit:
    case SYS_exit_group:
      on_exit(thread, call);
    default:
      return on_clone(thread, call);
  }
}

}  // namespace

void make_system_call(Thread& thread) {
  hooks::count_system_call(thread, 1);
  if (process.launched()) notice_other_writers(thread, /*was_in_kernel=*/false);
  const SystemCall call{thread};
  if (!process.launched()) audit_before_system_call(call);
  thaw_for_system_call(thread, call);
  const Word* arguments = call.arguments;
  long result = 0;
  if (hooks::before_system_call(thread, call, result)) return answer(thread, result);
  if (thread.sandbox_files != 0) {
    if (const CallResult made = make_call_around_sandbox_files(thread, call))
      return answer(thread, *made);
  }
  if (enters_sandbox(call)) open_sandbox_files(thread);
  if (process.limits_memory) make_room_for_call(thread, call);
  switch (call.number) {
    case SYS_rt_sigreturn:
    case SYS_execve:
    case SYS_execveat:
    case SYS_exit:
    case SYS_exit_group:
    case SYS_clone:
    case SYS_clone3:
    case old_call::fork:
    case old_call::vfork:
      return on_call_without_signals(thread, call);
    case SYS_rt_sigaction:
      return answer(
          thread, change_signal_action(call.integer(0), arguments[1], arguments[2], arguments[3]));
    case SYS_rt_sigprocmask:
      if (thread.stands_in_for == nullptr) return pass_to_kernel(thread);
      return change_mask_in_pause(thread, call);
    case SYS_prctl:
      return on_prctl(thread, call);
    case SYS_ptrace:
      return on_ptrace(thread, call);
    case SYS_kill:
      if (call.integer(1) != SIGSTOP || process.sharers == 0) return pass_to_kernel(thread);
      return stop_thread(thread, call, call.integer(0));
    case SYS_mlockall:
      return answer(thread, lock_all_memory(call));
    case SYS_seccomp:
      check_filter(thread, call);
      return pass_to_kernel(thread);
    case SYS_setrlimit:
    case SYS_prlimit64:
      return on_limit(thread, call);
    case old_call::dup2:
    case SYS_dup3:
      note_chosen_descriptor(call.integer(1));
      return pass_to_kernel(thread);
    case SYS_fcntl:
      return on_fcntl(thread, call);
    case SYS_rseq:
      return on_rseq(thread, call);
    default:
      CallResult made = make_memory_call(call);
      if (!made) made = make_path_call(thread, call);
      if (!made) made = make_random_call(thread, call);
      if (!made) made = make_architecture_call(thread, call);
      return made ? answer(thread, *made) : pass_to_kernel(thread);
  }
}

void pass_to_kernel(Thread& thread) { thread.destination = address_of(gate); }

void answer(Thread& thread, long result) {
  thread.context.set_system_call_result(result);
  continue_translated(thread);
}

void postpone_system_call(Thread& thread) {
  hooks::count_system_call(thread, -1);
  thread.context.pc -= syscall_length;
}

}  // namespace perftally::translator
