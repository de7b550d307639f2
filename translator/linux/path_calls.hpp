// The system calls that take a path: it may name /proc/PID/exe, or a file that is mapped as code.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// False if the call is still to be made.
bool make_path_call(Thread& thread, const SystemCall& call, long& result);

}  // namespace perftally::translator
