// /proc/PID/exe, which to the kernel is the translator.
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

/// What the `exe` link of a translated process, this one or another, would be natively.
struct ExecutableLink {
  /// False if `link` is anything else.
  bool find(const Thread& thread, int directory, const char* link);

  char text[path_size];  ///< What readlink gives.
  char path[path_size];  ///< What to open instead. Relative to the same directory.
};

}  // namespace perftally::translator
