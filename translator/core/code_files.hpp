// Code that is mapped from a file changes when the file does, even in a private mapping.
//
// So its blocks check their bytes, as writable code does. That would slow every program, so
// programs and libraries are *watched* instead: they are checked only from the moment that a
// translated process has a way to write to their file, whichever call it then uses. For writers
// that are not translated, see stale_code.hpp.
#pragma once

#include "translator/core/thread.hpp"
#include "translator/linux/files.hpp"
#include "translator/support/range_set.hpp"

namespace perftally::translator {

/// Whether a file that is about to be mapped as code, with mmap's `flags`, can be watched.
bool can_watch(int descriptor, int flags);
/// For a mapping that has just been noted in the CodeMap.
void watch_file(const Locked& lock, int descriptor, Range mapping);

/// The program asks for a descriptor with this number, which may be far above its others.
void note_chosen_descriptor(int descriptor);
/// Before the process opens a regular file for writing, or maps it shared.
void note_writer(const struct stat& file);
/// Before the process writes to the memory of another, which may be its read-only code.
void note_patching_of_others();
/// Before and after each system call, which is how a program usually learns of another's write.
void notice_other_writers(const Thread& thread, bool was_in_kernel);
/// These two are ways to learn of it sooner than we do.
void note_shared_memory();
void note_signal_handler_runs();
/// Whether it may have opened /proc/PID/mem for writing.
bool may_write_through_proc();

/// An io_uring can discard pages, and write through /proc, with no call that says where.
void note_io_uring();

}  // namespace perftally::translator
