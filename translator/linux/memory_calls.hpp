// The system calls that change what is code.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// False if the call is another, or touches nothing that we track.
bool make_memory_call(const SystemCall& call, long& result);

/// With userfaultfd, reading a page of code may wait for another thread of the program. That thread
/// may need the lock, so such a page has to be touched before the lock is taken.
bool fills_pages_itself();

}  // namespace perftally::translator
