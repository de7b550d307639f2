// Keeps the translator's memory from breaking a program under `ulimit -v`, `-d` or `-l`. The
// program must get all the memory that it would get natively; if ours prevents that, the process
// goes native.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// Whether the call sets `ulimit -v` or `ulimit -d`.
bool sets_memory_limit(const SystemCall& call);
/// After such a call has been made and answered.
void note_memory_limit(Thread& thread);

/// mlockall. Leaves our memory out if `ulimit -l` has room only for the program's.
long lock_all_memory(const SystemCall& call);

// Call these before a system call or a clone, if Process::limits_memory. If our memory would make
// it fail, they do not return: the process goes native, and makes the call then.

void make_room_for_call(Thread& thread, const SystemCall& call);
void make_room_for_child(Thread& thread);

}  // namespace perftally::translator
