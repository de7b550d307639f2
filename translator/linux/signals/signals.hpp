// Delivers signals to translated threads.
//
// A signal that interrupts the program goes to its handler at once, in the kernel's own frame,
// after we have corrected that frame to show the program's state. A signal that interrupts the
// translator is *deferred*: queued again and blocked, until resume() is back on the program's
// stack.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// Returns the previous mask.
SignalSet block_all_signals();

/// Runs `action` under the lock, on a thread whose signals are not deferred. One of its handlers
/// might otherwise want the lock too.
template <class Action>
void with_lock_natively(Action action) {
  const SignalSet mask = block_all_signals();
  action(Locked{});
  sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
}

/// Blocks all signals until resume(). Adds those that were unblocked to Thread::deferred.
void hold_signals(Thread& thread);

}  // namespace perftally::translator
