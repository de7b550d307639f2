#include "engines/soft/escapes.hpp"

#include <fmt/core.h>

#include <array>

#include "engines/soft/ledger_file.hpp"

namespace perftally::soft {
namespace {

struct Wording {
  const char* cause;
  const char* fix;
};

/// In the order of translator::Escape.
constexpr std::array<Wording, translator::escape_count> wordings{{
    {"it is 32-bit, or for another architecture", "build it for x86-64"},
    {"it is setuid or setgid, or has file capabilities", "count a copy that has no privileges"},
    {"it is unreadable: it may be executed, but not read", "make it readable"},
    {"it is neither a whole ELF program nor a script",
     "check the file, or name its interpreter as the command"},
    {"it is traced, as by a debugger or strace", "count it without the tracer"},
    {"its process could not open perftally's files in /proc",
     "start perftally inside the sandbox, or as the user that it becomes"},
    {"it has a far jump, single-steps itself, or has an unknown instruction",
     "count it with --engine perf, on a machine with a PMU"},
    {"too many threads ran at once", "raise `ulimit -f`, or run fewer threads"},
    {"it jumped to where there was no code to read, and did not come back",
     "unless it crashed there, count it with --engine perf"},
}};

}  // namespace

Error refusal(const translator::Verdict& verdict) {
  const Wording& wording = wordings.at(static_cast<std::size_t>(verdict.why));
  return {
      Errc::unsupported,
      fmt::format("the soft engine cannot count {}: {}", text_in(verdict.culprit), wording.cause),
      fmt::format("{}, or use --engine perf", wording.fix)};
}

std::vector<std::string> escape_notes(const translator::Ledger& ledger) {
  std::vector<std::string> notes;
  for (std::size_t kind = 0; kind < wordings.size(); ++kind) {
    const std::int32_t count = ledger.escapes[kind].count;
    if (count == 0) continue;
    const std::string program = text_in(ledger.escapes[kind].program);
    notes.push_back(fmt::format("{} ran natively and was not counted{}: {}; fix: {}",
                                program.empty() ? "some code" : program,
                                count > 1 ? fmt::format(" (one of {} such cases)", count) : "",
                                wordings[kind].cause, wordings[kind].fix));
  }
  return notes;
}

}  // namespace perftally::soft
