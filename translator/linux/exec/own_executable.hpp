// To the kernel, the running executable is the translator. This file hides that: it emulates
// /proc/PID/exe, and ETXTBSY for writes to a running program.
#pragma once

#include "translator/core/thread.hpp"
#include "translator/linux/files.hpp"
#include "translator/support/range_set.hpp"

namespace perftally::translator {

/// Remembers the program's file, which `path` named. One of its segments is mapped at `mapping`.
void note_own_executable(int descriptor, const char* path, Range mapping);

bool is_translator(FileId file);
bool is_own_executable(FileId file);
/// A path that leads to the program's file, or else to no file at all.
const char* path_of_own_executable(const Thread& thread);

/// What /proc/PID/exe of a translated process, this one or another, would show natively.
struct ExecutableLink {
  /// False unless `link` is the `exe` link of a translated process.
  bool find(const Thread& thread, int directory, const char* link);

  char text[path_size];  ///< What readlink gives.
  char path[path_size];  ///< What to open in the link's place, relative to `directory`.
};

// To mark its program as running, each exec locks one byte of the ledger, chosen by the program's
// inode. The lock belongs to the open file description that the ledger is mapped from. So forked
// children inherit the lock, and it is released when the last of them execs or dies.

/// `ledger` was opened for this exec alone, and is about to be closed.
void mark_as_running(int ledger, FileId program);
/// Whether any translated process is running the file.
bool is_running(const Thread& caller, const struct stat& file);

}  // namespace perftally::translator
