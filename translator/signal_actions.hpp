// Puts the translator in front of the program's signal handlers.
//
// The kernel holds the program's own mask and flags, so it builds the frame that the program
// expects. Only the handler is swapped, for a trampoline that stands for it. That needs no table
// of our own to keep in step with threads, vfork and exec.
#pragma once

#include "translator/thread.hpp"

namespace perftally::translator {

/// As rt_sigaction takes it.
struct SignalAction {
  Address handler;
  Word flags;
  Address restorer;
  SignalSet mask;
};

/// What a trampoline stands for.
struct Handler {
  Address function;  ///< 0 for the default action.
  Word flags;
  Address after_reset;  ///< The trampoline that SA_RESETHAND leaves, if one is needed.

  bool operator==(const Handler&) const = default;
};

const Handler& handler_behind(Address trampoline);
/// The program's handler if `pc` is a trampoline, which native code may have been shown.
Address unwrapped(Address pc);

/// rt_sigaction, for a translated thread.
long change_signal_action(int signal, Address wanted, Address old, Word set_size);
/// Goes back to the default action, behind `trampoline` unless that is 0.
void reset_signal_action(int signal, Address trampoline);

/// So that a crash still gets its last block counted exactly.
void catch_fatal_faults(const Locked& lock);
/// Whether there was any to wrap.
bool wrap_signal_actions(const Locked& lock);
void unwrap_signal_actions(const Locked& lock);

constexpr SignalSet fault_signals =
    set_of(SIGSEGV) | set_of(SIGBUS) | set_of(SIGFPE) | set_of(SIGILL) | set_of(SIGTRAP);

}  // namespace perftally::translator
