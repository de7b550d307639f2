// Makes signals reach the translator before they reach the program's handlers.
//
// The kernel gets the program's own mask and flags, so it builds the frame that the program
// expects. Only the handler is replaced ("wrapped"), by a trampoline that records the real handler.
// So we need no table of our own, which would have to follow threads, vfork and exec.
#pragma once

#include "translator/core/thread.hpp"
#include "translator/x86_64/trampolines.hpp"

namespace perftally::translator {

/// The kernel's `struct sigaction`.
struct SignalAction {
  Address handler;
  Word flags;
  Address restorer;
  SignalSet mask;

  bool operator==(const SignalAction&) const = default;
};

/// Replaces the rt_sigaction system call. When the translator runs as part of the perftally
/// library, this takes no lock, and native threads call it too.
extern "C" [[gnu::visibility("hidden")]] long change_signal_action(int signal, Address wanted,
                                                                   Address old, Word set_size);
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

/// Keeps handlers wrapped from now on. Call it when the translator runs as part of the perftally
/// library and the process has a second thread: unwrapping a handler could then briefly undo an
/// action that the other thread has just set.
void keep_handlers_wrapped(const Locked& lock);
/// Returns whether any handler needed wrapping.
bool wrap_signal_actions(const Locked& lock);
void unwrap_signal_actions(const Locked& lock);

/// Patches a jump into libc's sigaction(), at `sigaction`, so that native threads also call
/// change_signal_action(). Every handler must be wrapped while the perftally library counts a
/// region. Does nothing if the function cannot be patched.
void hook_sigaction(const Locked& lock, Address sigaction);
/// If a translated thread has just taken the jump that hook_sigaction() patched in, continues in
/// libc as if there were no patch, and returns true.
bool step_over_sigaction_hook(Thread& thread);

/// The action that is installed in the kernel, whose handler may be a trampoline.
SignalAction action_of(int signal);

constexpr SignalSet fault_signals =
    set_of(SIGSEGV) | set_of(SIGBUS) | set_of(SIGFPE) | set_of(SIGILL) | set_of(SIGTRAP);

}  // namespace perftally::translator
