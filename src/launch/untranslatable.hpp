// The messages for a program that the soft engine cannot translate: the cause, and the fix.
#pragma once

#include <fmt/core.h>

#include <array>
#include <cstring>

#include "base/result.hpp"
#include "translator/abi/launch.hpp"

namespace perftally::tool {

struct UntranslatableText {
  const char* cause;
  const char* fix;
  const char* fix_under_run = fix;  ///< `perftally run` has no other engine to suggest.
};

/// In the order of translator::NativeReason.
inline constexpr std::array<UntranslatableText, translator::native_reason_count>
    untranslatable_texts{{
        {"it is 32-bit, or for another architecture", "build it for x86-64"},
        {"it is setuid or setgid, or has file capabilities", "count a copy that has no privileges"},
        {"it is unreadable: it may be executed, but not read", "make it readable"},
        {"it is neither a whole ELF program nor a script",
         "check the file, or name its interpreter as the command"},
        {"it is traced, as by a debugger or strace", "count it without the tracer"},
        {"its process could not open perftally's files",
         "raise `ulimit -n`, or start perftally inside the sandbox"},
        {"it has a far jump, single-steps itself, or has an unknown instruction",
         "count it with --engine perf, on a machine with a PMU", "run it on a machine with a PMU"},
        {"too many threads ran at once", "raise `ulimit -f`, or run fewer threads"},
        {"it jumped to where there was no code to read, and did not come back",
         "unless it crashed there, count it with --engine perf",
         "unless it crashed there, run it on a machine with a PMU"},
        {"the translator needs 200 MB of address space, and memory that is writable and executable",
         "raise `ulimit -v` and `ulimit -d`, and allow such memory"},
        {"the translator cannot load this build of Zydis", "install Debian's libzydis4.0"},
        {"its seccomp filter forbids system calls that the translator makes",
         "count it without the filter"},
    }};

/// The error for a command whose verdict is `untranslatable`.
inline Error untranslatable_error(const translator::ExecCheck& verdict, bool under_run = false) {
  const UntranslatableText& text = untranslatable_texts.at(static_cast<std::size_t>(verdict.why));
  const std::string_view file{verdict.culprit, strnlen(verdict.culprit, sizeof verdict.culprit)};
  return {Errc::unsupported, fmt::format("the soft engine cannot count {}: {}", file, text.cause),
          under_run ? text.fix_under_run : fmt::format("{}, or use --engine perf", text.fix)};
}

}  // namespace perftally::tool
