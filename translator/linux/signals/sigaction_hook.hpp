// Lets the translator see the sigaction calls of threads that run natively.
//
// While a library region is open, the process's signal handlers must be trampolines. Other threads
// must not see those, and a handler that they install must get one at once. All of glibc's ways to
// change an action end in one `mov $13, %eax; syscall`, so that `mov` is replaced by a jump to us.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// Hooks the system call that lies near `sigaction`, libc's function. Does nothing if it cannot.
void hook_sigaction(const Locked& lock, Address sigaction);

/// If a translated thread has just taken the jump, makes it the `mov` again, and returns true.
bool step_over_sigaction_hook(Thread& thread);

}  // namespace perftally::translator
