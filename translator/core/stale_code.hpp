// Detects, after the fact, that code without checks has changed. That happens if its file is
// written from outside the command or by an io_uring, or if an outside process patches it.
//
// The code cache keeps a hash of the source bytes of each unchecked translation, and hashes them
// again just before it discards the translation. If they differ, the old code may have run in place
// of the new, and the run's counts are flagged.
#pragma once

#include <sys/stat.h>

#include "translator/core/thread.hpp"
#include "translator/support/range_set.hpp"

namespace perftally::translator {

/// Never 0. Reads no byte beyond `size`.
Word hash_of_code(const std::uint8_t* bytes, std::size_t size);

/// Flags the run's counts.
void report_stale_code();
/// Tells `stat` whether the process has code that has yet to be checked, in case it is killed.
void set_unverified(const Locked& lock, bool unverified);

/// Checks the code in a range, which must still be mapped as it was.
void look_for_stale_code(const Locked& lock, Range range);
/// Checks all code.
void look_for_stale_code(const Locked& lock);
/// Called before a fork. Does once what each child would otherwise do for its check.
void note_code_to_inherit(const Locked& lock);
/// Called in a forked child. Notes the parent's translations, which need only a cheaper check.
void note_inherited_code(const Locked& lock);
/// Checks all code before the thread's process exits or execs.
void look_for_stale_code_at_end(const Locked& lock, const Thread& thread);

/// Adds the file to the list that `stat` checks. See mapped_files.hpp.
void list_mapped_file(int descriptor, const struct stat& file);
/// Call before the process changes the file's modification time in a way that leaves no stale code.
void excuse_mapped_file(const struct stat& file);

}  // namespace perftally::translator
