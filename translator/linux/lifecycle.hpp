// The births and deaths of threads and processes. Signals are held throughout.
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
/// To any thread of this process.
ChildCounts child_counts(const Locked& lock);

}  // namespace perftally::translator
