// Notices writes to files that are mapped as code. Such code changes with its file, even in a
// private mapping.
//
// Making every block check its bytes, as writable code does, would slow every program. So programs
// and libraries are *watched* instead: their blocks get checks only once a translated process can
// write to the file. For writers that are not translated, see stale_code.hpp.
#pragma once

#include "translator/core/thread.hpp"
#include "translator/linux/files.hpp"
#include "translator/support/range_set.hpp"

namespace perftally::translator {

/// Whether a file that is about to be mapped as code, with mmap's `flags`, can be watched.
bool can_watch(int descriptor, int flags);
/// Starts to watch a mapping that has just been added to the CodeMap.
void watch_file(const Locked& lock, int descriptor, Word offset, Range mapping);

/// Notes a descriptor number that the program chose, as with dup2. It may be far above the others.
void note_chosen_descriptor(int descriptor);
/// Call before the process opens a regular file for writing, or maps it shared.
void note_writer(const struct stat& file);
/// Call before the process writes to another's memory, where it may change read-only code.
void note_patching_of_others();
/// Call before and after each system call: that is how a program usually learns of others' writes.
void notice_other_writers(const Thread& thread, bool was_in_kernel);
/// Shared memory and signals may tell the program of such a write before the translator notices.
void note_shared_memory();
void note_signal_handler_runs();
/// Whether the process may have opened /proc/PID/mem for writing.
bool may_write_through_proc();

/// An io_uring can discard pages or write through /proc, and no system call shows where.
void note_io_uring();

}  // namespace perftally::translator
