// Keeps the translator's memory from breaking a program under `ulimit -v`, `-d` or `-l`. The
// program must get all the memory that it would get natively; if ours prevents that, the process
// goes native.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// Whether the call sets `ulimit -v` or `ulimit -d`.
bool sets_memory_limit(const SystemCall& call);
/// Call it after answering such a call. Goes native if the new limit leaves too little room.
void note_memory_limit(Thread& thread);

/// Handles mlockall. Skips the translator's memory if `ulimit -l` has room only for the program's.
long lock_all_memory(const SystemCall& call);

// Call these before a system call or a clone, if Process::limits_memory. If our memory would make
// the call fail, they do not return: the process goes native, and then makes the call.

void make_room_for_call(Thread& thread, const SystemCall& call);
void make_room_for_child(Thread& thread);

}  // namespace perftally::translator
