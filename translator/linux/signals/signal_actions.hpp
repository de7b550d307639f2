// Puts the translator in front of the program's signal handlers.
//
// The kernel holds the program's own mask and flags, so it builds the frame that the program
// expects. Only the handler is swapped, for a trampoline that stands for it. That needs no table
// of our own to keep in step with threads, vfork and exec.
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
/// If the handler is still the trampoline `from`, goes back to the default action: behind the
/// trampoline `to`, unless that is 0.
void reset_signal_action(int signal, Address from, Address to);
/// Whether the signal came to this trampoline only because we had displaced a newer action.
bool is_outdated(int signal, Address trampoline);

/// So that a crash still gets its last block counted exactly.
void catch_fatal_faults(const Locked& lock);

/// For a library, once the process has a second thread. From then on handlers stay wrapped: putting
/// one back could undo, for a moment, what that thread has just set.
void share_signal_actions(const Locked& lock);
/// Whether there was any to wrap.
bool wrap_signal_actions(const Locked& lock);
void unwrap_signal_actions(const Locked& lock);

constexpr SignalSet fault_signals =
    set_of(SIGSEGV) | set_of(SIGBUS) | set_of(SIGFPE) | set_of(SIGILL) | set_of(SIGTRAP);

}  // namespace perftally::translator
