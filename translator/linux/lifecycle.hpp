// The system calls that start and end threads and processes. Call hold_signals() first.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// clone, clone3, fork and vfork.
void on_clone(Thread& thread, const SystemCall& call);
/// exit and exit_group.
[[noreturn]] void on_exit(Thread& thread, const SystemCall& call);

struct ChildCounts {
  Word threads;
  Word processes;
};
/// How many children the threads of this process have started.
ChildCounts child_counts(const Locked& lock);

}  // namespace perftally::translator
