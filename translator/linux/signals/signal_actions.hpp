// Puts the translator in front of the program's signal handlers.
//
// The kernel gets the program's own mask and flags, so it builds the frame that the program
// expects. Only the handler is replaced ("wrapped"), by a trampoline that records the real handler.
// So we need no table of our own, which would have to follow threads, vfork and exec.
#pragma once

#include "translator/core/thread.hpp"
#include "translator/x86_64/trampolines.hpp"

namespace perftally::translator {

/// As rt_sigaction takes it.
struct SignalAction {
  Address handler;
  Word flags;
  Address restorer;
  SignalSet mask;

  bool operator==(const SignalAction&) const = default;
};

/// rt_sigaction. In a library it takes no lock, and native threads call it too.
extern "C" [[gnu::visibility("hidden")]] long change_signal_action(int signal, Address wanted,
                                                                   Address old, Word set_size);
/// Restores the default action, if the handler is still the trampoline `from`. Unless `to` is 0,
/// that trampoline wraps the default action.
void reset_signal_action(int signal, Address from, Address to);
/// Whether the signal reached this trampoline only because we had overwritten a newer action.
bool is_outdated(int signal, Address trampoline);

/// Wraps the default actions of faults, so that the last block before a crash is counted exactly.
void catch_fatal_faults(const Locked& lock);

/// Call it in a library, once the process has a second thread. Handlers then stay wrapped for good,
/// because unwrapping one could briefly undo what the other thread has just set.
void share_signal_actions(const Locked& lock);
/// Returns whether any handler needed wrapping.
bool wrap_signal_actions(const Locked& lock);
void unwrap_signal_actions(const Locked& lock);

/// Makes native threads call change_signal_action() too: while a library region is open, every
/// handler must be wrapped. `sigaction` is libc's function. Does nothing if it cannot be patched.
void hook_sigaction(const Locked& lock, Address sigaction);
/// If a translated thread has just taken the patched jump, undoes the jump and returns true.
bool step_over_sigaction_hook(Thread& thread);

/// The action as the kernel has it.
SignalAction action_of(int signal);

constexpr SignalSet fault_signals =
    set_of(SIGSEGV) | set_of(SIGBUS) | set_of(SIGFPE) | set_of(SIGILL) | set_of(SIGTRAP);

}  // namespace perftally::translator
