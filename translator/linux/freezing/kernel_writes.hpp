// Keeps system calls from failing on frozen code. The kernel takes no fault on a read-only page: it
// returns EFAULT, often after it has consumed the data. So pages are thawed before the call.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// Call it before any of the program's system calls is made or emulated.
void thaw_for_system_call(Thread& thread, const SystemCall& call);

/// The translator must put its other writes to the program's memory between these two.
void begin_own_write(Thread& thread, Range range);
void end_own_write(Thread& thread);

/// Whether a system call that is under way in any thread may write to `range`.
bool kernel_may_be_writing(const Locked& lock, Range range);

}  // namespace perftally::translator
