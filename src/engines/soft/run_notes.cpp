#include "engines/soft/run_notes.hpp"

#include <fmt/core.h>

#include "engines/soft/ledger/file.hpp"
#include "engines/soft/ledger/overwritten_files.hpp"
#include "launch/untranslatable.hpp"

namespace perftally::soft {

std::vector<std::string> uncounted_code_notes(const translator::Ledger& ledger) {
  std::vector<std::string> notes;
  for (std::size_t kind = 0; kind < translator::escape_count; ++kind) {
    const tool::UntranslatableText& text = tool::untranslatable_texts[kind];
    const std::int32_t count = ledger.escapes[kind].count;
    if (count == 0) continue;
    const std::string program = text_in(ledger.escapes[kind].program);
    notes.push_back(fmt::format("{} ran natively and was not counted{}: {}; fix: {}",
                                program.empty() ? "some code" : program,
                                count > 1 ? fmt::format(" (one of {} such cases)", count) : "",
                                text.cause, ledger.emulates_pmu ? text.fix_under_run : text.fix));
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
