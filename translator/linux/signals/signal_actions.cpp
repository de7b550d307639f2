#include "translator/linux/signals/signal_actions.hpp"

#include <cerrno>

#include "translator/core/code_cache.hpp"
#include "translator/core/reuse/reuse.hpp"
#include "translator/linux/signals/signals.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

constexpr Address ignore = 1;
constexpr Word has_restorer = 0x04000000;
/// The flags that we may change. The kernel gets the others as the program gave them.
constexpr Word own_flags = SA_SIGINFO | SA_RESETHAND | SA_ONSTACK | has_restorer;

std::atomic<SignalSet> ever_wrapped;
bool stay_wrapped;

long set_action(int signal, const SignalAction* wanted, SignalAction* old) {
  return sys(SYS_rt_sigaction, signal, wanted, old, sizeof(SignalSet));
}

/// Sets the action to `change(action)`. The kernel has no compare-and-swap for this. So if we
/// overwrite what another thread has just set, we apply `change` to that action and set it again.
template <class Change>
void update_action(int signal, SignalAction seen, Change change) {
  for (SignalAction wanted = change(seen); wanted != seen;) {
    SignalAction displaced{};
    if (failed(set_action(signal, &wanted, &displaced))) return;
    const bool was_current = displaced == seen;
    Trampoline* trampoline = trampoline_at(wanted.handler);
    auto on_trial = Trampoline::on_trial;
    if (trampoline != nullptr) {
      trampoline->state.compare_exchange_strong(
          on_trial, was_current ? Trampoline::confirmed : Trampoline::outdated);
    }
    if (was_current) return;
    seen = wanted;
    wanted = change(displaced);
  }
}

SignalAction as_program_sees(SignalAction action) {
  const Trampoline* trampoline = trampoline_at(action.handler);
  if (trampoline == nullptr) return action;
  action.handler = trampoline->handler.function;
  action.flags = (action.flags & ~own_flags) | trampoline->handler.flags;
  if (action.restorer == address_of(restorer)) action.restorer = 0;
  return action;
}

/// Leaves the program's own handler in place if there is no memory for a trampoline.
SignalAction as_kernel_needs(int signal, SignalAction action,
                             Trampoline::State state = Trampoline::shared) {
  action = as_program_sees(action);
  const bool is_default = action.handler == 0;
  const bool catches_crash = process.launched() && (set_of(signal) & fault_signals) != 0;
  if (action.handler == ignore || (is_default && !catches_crash)) return action;
  ever_wrapped |= set_of(signal);
  Handler handler{.function = action.handler, .flags = action.flags & own_flags};
  if (catches_crash && (action.flags & SA_RESETHAND) != 0)
    handler.after_reset = trampoline_for({.flags = handler.flags});
  const Address trampoline = trampoline_for(handler, state);
  if (trampoline == 0) return action;
  action.handler = trampoline;
  // A deferred signal is delivered twice, so the kernel must not reset its handler.
  action.flags = (action.flags | SA_SIGINFO) & ~Word{SA_RESETHAND};
  if (is_default) action.flags |= SA_ONSTACK | has_restorer;
  if (signal == SIGSEGV && process.freezes_code) action.flags |= SA_ONSTACK;
  if (is_default && action.restorer == 0) action.restorer = address_of(restorer);
  return action;
}

bool is_bare_handler(const SignalAction& action) {
  return action.handler > ignore && trampoline_at(action.handler) == nullptr;
}

bool is_first_fault_handler(int signal, const SignalAction& action) {
  const bool memory_or_arithmetic = signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE;
  return memory_or_arithmetic && action.handler > ignore && !process.handles_faults;
}

/// Existing translations do not keep registers exact at a fault, so they must be made again.
void expect_faults(const Locked& lock) {
  if (process.handles_faults) return;
  process.handles_faults = true;
  // Code that may be saved does keep them exact, since a later process may have a handler.
  is_reusing() ? discard_hot_traces(lock) : flush_code_cache(lock);
}

/// The caller may be a native thread.
void expect_faults() {
  if (process.launched()) return expect_faults(Locked{});
  if (Locked::was_taken_in_process())
    return with_lock_natively([](const Locked& lock) { expect_faults(lock); });
  process.handles_faults = true;  // A forked child flushes when it first attaches a thread.
}

}  // namespace

SignalAction action_of(int signal) {
  SignalAction action{};
  set_action(signal, nullptr, &action);
  return action;
}

long change_signal_action(int signal, Address wanted, Address old, Word set_size) {
  if (set_size != sizeof(SignalSet)) return -EINVAL;
  if (wanted != 0 && !readable(wanted, sizeof(SignalAction))) return -EFAULT;
  if (signal < 1 || signal > last_signal) return -EINVAL;
  SignalAction action{};
  if (wanted != 0) {
    action = *pointer<SignalAction>(wanted);
    if (is_first_fault_handler(signal, action)) expect_faults();
    action = as_kernel_needs(signal, action);
    if (is_bare_handler(action)) return -ENOMEM;
  }
  const long result =
      set_action(signal, wanted != 0 ? &action : nullptr, pointer<SignalAction>(old));
  if (result == 0 && old != 0)
    *pointer<SignalAction>(old) = as_program_sees(*pointer<SignalAction>(old));
  return result;
}

void reset_signal_action(int signal, Address from, Address to) {
  update_action(signal, action_of(signal), [from, to](SignalAction action) {
    if (action.handler != from) return action;
    if (to == 0) action = as_program_sees(action);
    action.handler = to;
    return action;
  });
}

void rewrap_signal_action(int signal) {
  update_action(signal, action_of(signal),
                [signal](const SignalAction& action) { return as_kernel_needs(signal, action); });
}

bool is_outdated(int signal, Address trampoline) {
  const auto& state = trampoline_at(trampoline)->state;
  // Bounded, because after a fork the thread that we wait for may not exist.
  constexpr int most_waits = 1 << 20;
  for (int waits = 0; waits < most_waits; ++waits) {
    const Trampoline::State seen = state;
    if (seen != Trampoline::on_trial && seen != Trampoline::outdated) break;
    if (seen == Trampoline::outdated && action_of(signal).handler != trampoline) return true;
    sys(SYS_sched_yield);
  }
  return false;
}

void catch_fatal_faults(const Locked& /*lock*/) {
  for (int signal = 1; signal <= SIGSEGV; ++signal) {
    if ((set_of(signal) & fault_signals) == 0) continue;
    const SignalAction action = as_kernel_needs(signal, action_of(signal));
    set_action(signal, &action, nullptr);
  }
}

void keep_handlers_wrapped(const Locked& /*lock*/) { stay_wrapped = true; }

bool wrap_signal_actions(const Locked& lock, SignalSet signals) {
  const auto state = stay_wrapped ? Trampoline::on_trial : Trampoline::shared;
  bool found = false;
  for (int signal = 1; signal <= last_signal; ++signal) {
    if ((signals & set_of(signal)) == 0) continue;
    const SignalAction seen = action_of(signal);
    if (!is_bare_handler(seen)) continue;
    if (is_first_fault_handler(signal, seen)) expect_faults(lock);
    const SignalSet mask = block_all_signals();  // A handler would block in is_outdated().
    update_action(signal, seen, [=](const SignalAction& action) {
      return as_kernel_needs(signal, action, state);
    });
    sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
    found = true;
  }
  return found;
}

void unwrap_signal_actions(const Locked& /*lock*/) {
  for (int signal = 1; signal <= last_signal && !stay_wrapped; ++signal) {
    if ((ever_wrapped & set_of(signal)) != 0)
      update_action(signal, action_of(signal), as_program_sees);
  }
}

}  // namespace perftally::translator
