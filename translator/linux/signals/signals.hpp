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

/// Blocks all signals until resume(). Adds those that were unblocked to Thread::deferred.
void hold_signals(Thread& thread);

}  // namespace perftally::translator
