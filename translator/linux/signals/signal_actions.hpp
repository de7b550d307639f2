// Makes signals reach the translator before they reach the program's handlers.
//
// The kernel gets the program's own mask and flags, so it builds the frame that the program
// expects. Only the handler is replaced ("wrapped"), by a trampoline that records the real handler.
// So we need no table of our own, which would have to follow threads, vfork and exec.
#pragma once

#include "translator/core/thread.hpp"
#include "translator/x86_64/trampolines.hpp"

namespace perftally::translator {

inline constexpr int last_signal = 64;

/// The kernel's `struct sigaction`.
struct SignalAction {
  Address handler;
  Word flags;
  Address restorer;
  SignalSet mask;

  bool operator==(const SignalAction&) const = default;
};

/// Replaces the rt_sigaction system call. When the translator runs as part of the perftally
/// library, native threads call this too.
long change_signal_action(int signal, Address wanted, Address old, Word set_size);
/// Restores the default action, if the handler is still the trampoline `from`. If `to` is not 0,
/// installs `to` instead, which is a trampoline that wraps the default action.
void reset_signal_action(int signal, Address from, Address to);
/// Brings the flags of the kernel's action up to date with Process::freezes_code.
void rewrap_signal_action(int signal);
/// Whether this trampoline wraps a stale handler. That happens if another thread sets a new action
/// just before we install the trampoline, so that we briefly overwrite the new action.
bool is_outdated(int signal, Address trampoline);

/// Wraps the default actions of faults, so that the last block before a crash is counted exactly.
void catch_fatal_faults(const Locked& lock);

/// Keeps handlers wrapped from now on, also between the library's regions. With a second thread,
/// unwrapping a handler could briefly undo an action that the other thread has just set.
void keep_handlers_wrapped(const Locked& lock);
/// Returns whether any handler needed wrapping.
bool wrap_signal_actions(const Locked& lock, SignalSet signals = ~SignalSet{0});
void unwrap_signal_actions(const Locked& lock);

/// The action that is installed in the kernel, whose handler may be a trampoline.
SignalAction action_of(int signal);

constexpr SignalSet fault_signals =
    set_of(SIGSEGV) | set_of(SIGBUS) | set_of(SIGFPE) | set_of(SIGILL) | set_of(SIGTRAP);

}  // namespace perftally::translator
