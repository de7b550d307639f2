// Finds what an exec would run, by the kernel's rules, and whether we can translate it.
#pragma once

#include "translator/abi/launch.hpp"
#include "translator/support/system.hpp"
#include "translator/support/text.hpp"

namespace perftally::translator {

/// The `#!` line of one script.
struct Shebang {
  char line[257];
  const char* interpreter;
  const char* argument;  ///< Null if there is none.
};

class ProgramFile {
 public:
  static constexpr int most_scripts = 5;

  /// For `locks_below`, see open_for_reading().
  explicit ProgramFile(int locks_below = 0) : locks_below_{locks_below} {}

  /// Opens the program and its interpreters. The arguments are those of execveat(2).
  ExecCheck open(int directory, const char* path, int flags);

  File program;
  File loader;  ///< The program's PT_INTERP, if it has one.
  Shebang scripts[most_scripts];
  int script_count = 0;

 private:
  ExecCheck open_executable(int directory, const char* path, int flags, File& file) const;
  ExecCheck open_elf(const char* path);

  int locks_below_;
};

inline ExecCheck failure(long error) {
  return {.kind = ExecCheck::fails, .error = static_cast<int>(-error)};
}

inline ExecCheck untranslatable(NativeReason why, const char* culprit) {
  ExecCheck verdict{.kind = ExecCheck::untranslatable, .why = why};
  TextWriter{verdict.culprit} << culprit;
  return verdict;
}

}  // namespace perftally::translator
