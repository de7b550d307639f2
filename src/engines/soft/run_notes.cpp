#include "engines/soft/run_notes.hpp"

#include <fmt/core.h>

#include <array>

#include "engines/soft/ledger/file.hpp"
#include "engines/soft/ledger/overwritten_files.hpp"

namespace perftally::soft {
namespace {

struct Wording {
  const char* cause;
  const char* fix;
  /// `run` has no other engine to offer.
  const char* fix_under_run = fix;
};

constexpr const char* use_real_pmu = "run it on a machine with a PMU";

/// In the order of translator::NativeReason.
constexpr std::array<Wording, translator::escape_count> wordings{{
    {"it is 32-bit, or for another architecture", "build it for x86-64"},
    {"it is setuid or setgid, or has file capabilities", "count a copy that has no privileges"},
    {"it is unreadable: it may be executed, but not read", "make it readable"},
    {"it is neither a whole ELF program nor a script",
     "check the file, or name its interpreter as the command"},
    {"it is traced, as by a debugger or strace", "count it without the tracer"},
    {"its process could not open perftally's files",
     "raise `ulimit -n`, or start perftally inside the sandbox"},
    {"it has a far jump, single-steps itself, or has an unknown instruction",
     "count it with --engine perf, on a machine with a PMU", use_real_pmu},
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

}  // namespace

Error refusal(const translator::ExecCheck& verdict, bool under_run) {
  const Wording& wording = wordings.at(static_cast<std::size_t>(verdict.why));
  return {
      Errc::unsupported,
      fmt::format("the soft engine cannot count {}: {}", text_in(verdict.culprit), wording.cause),
      under_run ? wording.fix_under_run : fmt::format("{}, or use --engine perf", wording.fix)};
}

std::vector<std::string> uncounted_code_notes(const translator::Ledger& ledger) {
  std::vector<std::string> notes;
  for (std::size_t kind = 0; kind < wordings.size(); ++kind) {
    const std::int32_t count = ledger.escapes[kind].count;
    if (count == 0) continue;
    const std::string program = text_in(ledger.escapes[kind].program);
    notes.push_back(fmt::format(
        "{} ran natively and was not counted{}: {}; fix: {}",
        program.empty() ? "some code" : program,
        count > 1 ? fmt::format(" (one of {} such cases)", count) : "", wordings[kind].cause,
        ledger.emulates_pmu ? wordings[kind].fix_under_run : wordings[kind].fix));
  }
  std::string stale = find_overwritten(ledger.mapped_files);
  if (stale.empty()) stale = text_in(ledger.stale_code);
  if (!stale.empty()) {
    notes.push_back(fmt::format(
        "code was overwritten during the run, and the old code may have run in its place: {}; "
        "fix: replace programs and libraries by renaming, and do not patch running code",
        stale));
  }
  if (const std::string failure = text_in(ledger.failure); !failure.empty())
    notes.push_back("the soft engine gave up and killed a process: " + failure);
  return notes;
}

Result<void> check_ledger(bool damaged) {
  if (!damaged) return {};
  return Error{Errc::io, "the soft engine's counts were overwritten, or cannot be read",
               "look for stray writes in the command"};
}

}  // namespace perftally::soft
