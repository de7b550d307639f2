// The system calls that change what is code.
#pragma once

#include "translator/system_calls.hpp"

namespace perftally::translator {

/// False if the call is another, or touches nothing that we track.
bool make_memory_call(const SystemCall& call, long& result);

}  // namespace perftally::translator
