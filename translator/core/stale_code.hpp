// Finds out afterwards that code without a check has changed behind our back: its file was written
// from outside the command or by an io_uring, or an outside process patched it.
//
// The code cache keeps a hash of the bytes that each such translation was made from. Those are
// hashed again just before the translation is discarded. If they differ, the old code may have run
// in place of the new, and the run's counts are flagged.
#pragma once

#include <sys/stat.h>

#include "translator/core/thread.hpp"
#include "translator/support/range_set.hpp"

namespace perftally::translator {

/// Never 0. Reads no byte beyond `size`.
Word hash_of_code(const std::uint8_t* bytes, std::size_t size);

/// While the range is still mapped as it was.
void look_for_stale_code(const Locked& lock, Range range);
/// In the whole address space.
void look_for_stale_code(const Locked& lock);
/// For the child of a fork.
void note_inherited_code(const Locked& lock);
/// Before the thread's process exits or execs.
void look_for_stale_code_at_end(const Locked& lock, const Thread& thread);

/// For the tool to look at. See mapped_files.hpp.
void list_mapped_file(int descriptor, const struct stat& file);
/// Before the process changes the file's modification time in a way that leaves no stale code.
void excuse_mapped_file(const struct stat& file);

}  // namespace perftally::translator
