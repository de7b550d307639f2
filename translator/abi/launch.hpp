// Starts a program under the translator. Used by `stat` and, at each exec, by the translator.
#pragma once

#include "translator/abi/ledger.hpp"

namespace perftally::translator {

/// Whether a file can be executed, and whether it can be translated.
struct ExecCheck {
  enum Kind : std::uint8_t { translatable, untranslatable, fails };
  Kind kind;
  NativeReason why;   ///< If untranslatable.
  int error;          ///< If it fails: the errno.
  char culprit[256];  ///< If untranslatable: the file itself, or the interpreter that it names.
};

/// Checks the file at `path` and its interpreters. Does not search PATH.
ExecCheck inspect(const char* path);

/// Like execve(2), but the program runs translated. Returns only on failure. It takes no lock and
/// does not call malloc, so a forked child may use it.
ExecCheck launch(const Settings& settings, const char* path, const char* const* arguments,
                 const char* const* environment);

}  // namespace perftally::translator
