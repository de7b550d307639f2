// Catches the program's stores to frozen code, and hides their SIGSEGV from the program.
//
// A thread must be able to take that signal whenever it runs the program's code. So it gets an
// alternate signal stack of ours, since its own stack may have no room for a frame; the frames of
// the program's signals are moved to where they would have been. And if the program blocks SIGSEGV,
// the signal is really blocked only during system calls, which is where a mask can be seen.
#pragma once

#include <ucontext.h>

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// Puts SIGSEGV's handler on the alternate stack. False if the program ignores the signal.
bool can_catch_write_faults();
/// Whether every thread that may be running the program's code can take a write fault.
bool all_threads_take_faults(const Locked& lock);

/// Blocks SIGSEGV again, if only we had unblocked it.
void restore_signal_mask(Thread& thread);
/// Takes our alternate stack away from the calling thread, until it next resumes.
void remove_fault_stack(Thread& thread);
/// Call it before the thread's mask changes.
void forget_signal_mask(Thread& thread);

// A signal handler calls the rest, after recover() has succeeded.

/// Whether freezing may have caused this SIGSEGV in translated code. If so, the cause is gone, and
/// the instruction has to be tried again. A fault of the program's own then comes a second time.
bool absorb_fault(Thread& thread, const siginfo_t& info);

/// Whether the program has SIGSEGV blocked, although the kernel would deliver it.
bool is_segv_blocked_for_program(Thread& thread);
/// Leaves a SIGSEGV that was sent, and not caused by a fault, pending as it would be natively.
void leave_segv_pending(Thread& thread, const siginfo_t& info, ucontext_t& context);

/// Makes a frame look as it would natively, which may move it. False if the program's stack has no
/// room for it.
bool hide_freezing_in_frame(Thread& thread, siginfo_t*& info, ucontext_t*& context);

}  // namespace perftally::translator
