// Which file, if any, each chunk of the program's code came from. For `stat --by function`.
#pragma once

#include "translator/core/process.hpp"
#include "translator/support/range_set.hpp"

namespace perftally::translator {

/// At a file's first use it waits for `stat` to open it, and under --only-in to search it.
CodeLocation place_of(const Locked& lock, Address pc);

/// Whether anything is remembered of the range, so that its unmapping must be seen.
bool has_modules(const Locked& lock, Range range);
void forget_modules(const Locked& lock, Range range);
/// After an mmap, whose `descriptor` is -1 for anonymous memory. It saves reading /proc/self/maps,
/// which takes as long as there are mappings.
void note_module(const Locked& lock, Range range, int descriptor, Word offset);

/// In the parent and in the child of a fork.
void prepare_modules_for_fork(const Locked& lock);
void fork_modules(const Locked& lock);

}  // namespace perftally::translator
