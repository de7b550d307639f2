#include "translator/linux/signals/signals.hpp"

#include <utility>

#include "translator/core/code_files.hpp"
#include "translator/core/dispatch.hpp"
#include "translator/core/hooks.hpp"
#include "translator/core/pause.hpp"
#include "translator/linux/freezing/write_faults.hpp"
#include "translator/linux/signals/signal_actions.hpp"
#include "translator/x86_64/instrumentation/logs.hpp"
#include "translator/x86_64/linux/kernel_abi.hpp"
#include "translator/x86_64/recovery.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

constexpr int first_real_time = 32;
/// In si_errno, marks the copy of Thread::overtaken in the kernel's queue.
constexpr int place_holder = 0x70746c79;

bool is_fault(int signal, const siginfo_t& info) {
  return (set_of(signal) & fault_signals) != 0 && info.si_code > 0;
}

/// Whether the signal was caused by the instruction that it interrupted.
bool is_synchronous(int signal, const siginfo_t& info) {
  return is_fault(signal, info) || (signal == SIGSYS && info.si_code > 0);
}

void queue_again(int signal, const siginfo_t& info) {
  sys(SYS_rt_tgsigqueueinfo, sys(SYS_getpid), sys(SYS_gettid), signal, &info);
}

void defer(Thread& thread, int signal, siginfo_t& info, ucontext_t& context) {
  if (is_fault(signal, info)) {
    give_up(info.si_code == TRAP_TRACE && signal == SIGTRAP
                ? "the program single-steps itself, which the translator cannot follow"
                : "the translator crashed; please report it, with the command");
  }
  // Block the signal, or with SA_NODEFER it would be delivered again at once.
  const SignalSet set = set_of(signal);
  sys(SYS_rt_sigprocmask, SIG_BLOCK, &set, 0, sizeof set);
  mask_in(context) |= set;
  thread.deferred |= set;
  thread.signal_waiting = true;
  if (signal >= first_real_time && thread.overtaken.si_signo == 0) {
    thread.overtaken = info;
    info.si_errno = place_holder;
  }
  queue_again(signal, info);
}

/// Keeps real-time signals in order. A deferred signal is queued again behind others of the same
/// number, so each of them is delivered with its predecessor's siginfo.
void restore_order(Thread& thread, siginfo_t& info) {
  if (thread.overtaken.si_signo != info.si_signo) return;
  const siginfo_t arrived = info;
  info = thread.overtaken;
  if (arrived.si_errno == place_holder) {
    thread.overtaken.si_signo = 0;
  } else {
    thread.overtaken = arrived;
  }
}

/// Signals that only we had blocked must appear unblocked in the frame. While the handler runs,
/// they stay blocked only if its sigaction blocks them.
void hide_deferred_signals(Thread& thread, int signal, ucontext_t& context) {
  if (thread.deferred == 0) return;
  const SignalAction action = action_of(signal);
  mask_in(context) &= ~thread.deferred;
  thread.deferred &= ~(action.mask | ((action.flags & SA_NODEFER) != 0 ? 0 : set_of(signal)));
}

/// Lets the signal's default action happen as soon as our handler returns.
Address die(int signal, const siginfo_t& info, Address trampoline) {
  reset_signal_action(signal, trampoline, 0);
  queue_again(signal, info);
  return 0;
}

/// Does what the kernel does if it cannot deliver a fault, or cannot write a signal's frame.
Address die_by_segv(Thread& thread, ucontext_t& context) {
  hooks::on_signal(thread, stack_pointer_in(context), pc_in(context), /*is_fatal=*/true);
  mask_in(context) &= ~set_of(SIGSEGV);
  return die(SIGSEGV, {.si_signo = SIGSEGV, .si_code = SI_KERNEL}, action_of(SIGSEGV).handler);
}

/// Makes the return from our handler continue the program, translated, as if no signal had come.
Address continue_unnoticed(Thread& thread, ucontext_t& context) {
  block_all_signals();
  thread.deferred = 0;  // The frame has the mask to go back to.
  thread.context.pc = std::exchange(pc_in(context), address_of(after_sigreturn));
  return 0;
}

void correct_addresses(int signal, siginfo_t& info, Address seen, Address real) {
  if (is_synchronous(signal, info) && address_of(info.si_addr) == seen)
    info.si_addr = pointer<void>(real);
}

/// Returns the thread that takes the signal, whose frame then shows the program's own mask.
Thread& end_pause_for_signal(Thread& thread, int signal, ucontext_t& context, Address at) {
  const bool was_paused = thread.stands_in_for != nullptr;
  if (was_paused) {
    thread.cursors = Cursors::empty;
    thread.in_cache = false;
  }
  Thread& counted = end_pause(thread);
  // In the code cache, a pause may have just ended. See quick_requests.cpp.
  if (was_paused || is_resuming(at) || code_cache().contains(at))
    hide_deferred_signals(counted, signal, context);
  return counted;
}

}  // namespace

Address on_signal(int signal, siginfo_t* info, ucontext_t* context, Address trampoline_end) {
  const Address trampoline = trampoline_end - TRAMPOLINE_SIZE;
  const Handler& handler = trampoline_at(trampoline)->handler;
  if (is_outdated(signal, trampoline)) {
    if (!is_fault(signal, *info)) queue_again(signal, *info);  // A fault comes again by itself.
    return 0;
  }
  Thread* thread = calling_thread();
  if (thread != nullptr) {
    if (is_fault(signal, *info) && fail_early_test(*context)) return 0;
    const Address interrupted = pc_in(*context);
    const bool waits_for_pause = thread->stands_in_for != nullptr && !is_synchronous(signal, *info);
    if (waits_for_pause || !recover(*thread, *context)) {
      const bool is_blocked = signal == SIGSEGV && is_segv_blocked_for_program(*thread);
      if (handler.function == 0 && !is_fault(signal, *info) && !is_blocked)
        return die(signal, *info, trampoline);
      defer(counted_thread(*thread), signal, *info, *context);
      return 0;
    }
    if (signal == SIGSEGV && is_fault(signal, *info) && code_cache().contains(interrupted) &&
        absorb_fault(*thread, *info))
      return continue_unnoticed(*thread, *context);
    thread = &end_pause_for_signal(*thread, signal, *context, interrupted);
    if (signal == SIGSEGV && is_segv_blocked_for_program(*thread)) {
      if (is_fault(signal, *info)) return die_by_segv(*thread, *context);
      leave_segv_pending(*thread, *info, *context);
      return continue_unnoticed(*thread, *context);
    }
    if (handler.function != 0 && !hide_freezing_in_frame(*thread, info, context))
      return die_by_segv(*thread, *context);
    correct_addresses(signal, *info, interrupted, pc_in(*context));
    restore_order(*thread, *info);
    hooks::on_signal(*thread, stack_pointer_in(*context), pc_in(*context), handler.function == 0);
  }
  if (handler.function == 0) return die(signal, *info, trampoline);
  if ((handler.flags & SA_RESETHAND) != 0)
    reset_signal_action(signal, trampoline, handler.after_reset);
  if (thread == nullptr) {
    if (context->uc_stack.ss_size != 0) ++process.native_signals_with_stack;
    return handler.function;
  }
  if (process.launched()) note_signal_handler_runs();
  prepare_handler(*thread, handler.function, *info, *context);
  continue_translated(*thread);
  resume();
}

SignalSet block_all_signals() {
  const SignalSet all = ~SignalSet{0};
  SignalSet before = 0;
  sys(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
  return before;
}

void hold_signals(Thread& thread) { thread.deferred |= ~block_all_signals(); }

}  // namespace perftally::translator
