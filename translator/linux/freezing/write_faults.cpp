#include "translator/linux/freezing/write_faults.hpp"

#include <utility>

#include "translator/core/pause.hpp"
#include "translator/linux/freezing/frozen_code.hpp"
#include "translator/linux/signals/signal_actions.hpp"
#include "translator/x86_64/linux/signal_frame.hpp"
#include "translator/x86_64/recovery.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

using Faults = FreezeState::Faults;

constexpr SignalSet segv = set_of(SIGSEGV);
constexpr stack_t no_stack{.ss_flags = SS_DISABLE};

/// A stand-in has the mask and the alternate stack of the thread that it stands in for.
std::atomic<Faults>& faults_of(Thread& thread) { return counted_thread(thread).freezing.faults; }

/// The lower half of the thread's translator stack. The dispatcher stays in the upper half, which
/// matters because a thread cannot remove an alternate stack while it is on it.
Range fault_stack(Thread& thread) {
  const Address top = address_of(&counted_thread(thread));
  return {top - Thread::stack_size + page_size, top - Thread::stack_size / 2};
}

bool is_fault_stack(Thread& thread, const stack_t& stack) {
  return address_of(stack.ss_sp) == fault_stack(thread).start;
}

void prepare_for_faults(Thread& thread) {
  std::atomic<Faults>& faults = faults_of(thread);
  if (faults == Faults::unknown) {
    const Range range = fault_stack(thread);
    const stack_t stack{.ss_sp = pointer<void>(range.start), .ss_size = range.end - range.start};
    sys(SYS_sigaltstack, &stack, 0);  // Fails only in a handler that is already on that stack.
    SignalSet mask = 0;
    sys(SYS_rt_sigprocmask, SIG_BLOCK, 0, &mask, sizeof mask);
    faults = (mask & ~thread.deferred & segv) != 0 ? Faults::blocked : Faults::allowed;
  }
  if (faults == Faults::blocked) {
    faults = Faults::unblocked;
    thread.deferred |= segv;  // resume() unblocks it.
  }
}

}  // namespace

void before_resume(Thread* caller) {
  Thread& thread = *caller;
  FreezeState& state = thread.freezing;
  if (state.checks_until_sample < 0) state.checks_until_sample = checks_per_sample();
  if (thread.destination == address_of(gate)) return;
  state.place.store(FreezeState::Place::in_program, std::memory_order_release);
  if (process.freezes_code) prepare_for_faults(thread);
}

bool can_catch_write_faults() {
  rewrap_signal_action(SIGSEGV);
  return trampoline_at(action_of(SIGSEGV).handler) != nullptr && sys(SYS_sigaltstack, 0, 0) == 0;
}

bool all_threads_take_faults(const Locked& lock) {
  // The others will see Process::freezes_code before they enter the cache.
  bool all = true;
  for_each_thread(lock, [&all](Thread& thread) {
    if (!thread.in_cache) return;
    const Faults faults = faults_of(thread);
    all = all && (faults == Faults::allowed || faults == Faults::unblocked);
  });
  return all;
}

void restore_signal_mask(Thread& thread) {
  if (!is_segv_blocked_for_program(thread)) return;
  sys(SYS_rt_sigprocmask, SIG_BLOCK, &segv, 0, sizeof segv);
  thread.deferred &= ~segv;
  counted_thread(thread).deferred &= ~segv;
  faults_of(thread) = Faults::blocked;
}

void forget_signal_mask(Thread& thread) {
  restore_signal_mask(thread);
  faults_of(thread) = Faults::unknown;
}

void remove_fault_stack(Thread& thread) {
  if (!has_started_freezing()) return;
  forget_signal_mask(thread);
  stack_t stack{};
  sys(SYS_sigaltstack, 0, &stack);
  if (is_fault_stack(thread, stack)) sys(SYS_sigaltstack, &no_stack, 0);
}

bool absorb_fault(Thread& thread, const siginfo_t& info) {
  if (!has_started_freezing()) return false;
  leave_cache(thread);
  const Locked lock;
  const Address address = address_of(info.si_addr);
  if (info.si_code == SEGV_ACCERR) thaw(lock, {address, address + 1});
  // Another thread may have thawed the page first, or have discarded the fragment under us.
  if (std::exchange(thread.freezing.thaws_seen, thaw_count(lock)) == thaw_count(lock)) return false;
  // The store must get its turn before this thread freezes the page again.
  thread.freezing.checks_until_sample = checks_per_sample();
  return true;
}

bool is_segv_blocked_for_program(Thread& thread) { return faults_of(thread) == Faults::unblocked; }

void leave_segv_pending(Thread& thread, const siginfo_t& info, ucontext_t& context) {
  leave_cache(thread);
  stop_freezing(Locked{});
  forget_signal_mask(thread);
  mask_in(context) |= segv;
  // The kernel accepts any siginfo only if the target is named by the caller's own thread id.
  const long self = sys(SYS_gettid);
  if (info.si_code == SI_TKILL) {
    sys(SYS_rt_tgsigqueueinfo, sys(SYS_getpid), self, SIGSEGV, &info);
  } else {
    sys(SYS_rt_sigqueueinfo, self, SIGSEGV, &info);
  }
}

bool hide_freezing_in_frame(Thread& thread, siginfo_t*& info, ucontext_t*& context) {
  if (!has_started_freezing()) return true;
  if (is_segv_blocked_for_program(thread)) mask_in(*context) |= segv;
  forget_signal_mask(thread);
  if (!is_fault_stack(thread, context->uc_stack)) return true;
  context->uc_stack = no_stack;
  if (!fault_stack(thread).contains(address_of(context))) return true;

  const Range place = place_of_frame_on_program_stack(*context);
  leave_cache(thread);
  const Locked lock;
  thaw(lock, place);
  if (place.start > place.end || !writable(place.start, place.end - place.start)) return false;
  move_frame(place, info, context);
  return true;
}

}  // namespace perftally::translator
