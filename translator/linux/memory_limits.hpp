// `ulimit -v` and `ulimit -d` count the translator's memory too. A program must not be refused
// memory that it would get natively, so when ours is in the way, the process goes native.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// Whether the call sets one of those limits.
bool sets_memory_limit(const SystemCall& call);
/// After such a call has been made and answered.
void note_memory_limit(Thread& thread);

/// mlockall. Leaves our memory out if `ulimit -l` has room only for the program's.
long lock_all_memory(const SystemCall& call);

// Only while Process::limits_memory. Each comes before a call, and may have that made natively.

void make_room_for_call(Thread& thread, const SystemCall& call);
void make_room_for_child(Thread& thread);

}  // namespace perftally::translator
