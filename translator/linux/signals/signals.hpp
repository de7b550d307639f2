// Delivers signals to translated threads.
//
// One that interrupts the program goes to its handler at once, with the kernel's own frame, once
// that shows the program's state. One that interrupts the translator is *deferred*: queued again
// and blocked, until resume() is back on the program's stack.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// Returns the mask as it was.
SignalSet block_all_signals();

/// Blocks all signals until resume(). Those that the program has not blocked become `deferred`.
void hold_signals(Thread& thread);

/// rt_sigreturn, with signals held.
void return_from_handler(Thread& thread);

}  // namespace perftally::translator
