// Attaches a thread for the length of a library region, and lets it go native again.
//
// Once libc is hooked (see audit.hpp), a thread keeps its Thread between regions. That Thread is
// *parked*, and attaching it again takes no lock.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// Continues natively at the thread's pc, after its last region has ended.
[[noreturn]] void detach_thread(Thread& caller);

}  // namespace perftally::translator
