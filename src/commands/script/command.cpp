#include "commands/script/sample_writer.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <optional>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "cli/profile_flags.hpp"
#include "cli/progress.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

CliFlag::Handler choose(std::optional<bool>& choice, bool value) {
  return [&choice, value](const std::string& /*none*/) -> Result<void> {
    choice = value;
    return {};
  };
}

bool may_have_stacks(const perfdata::Recording& recording) {
  // A pipe's events are not known yet, so assume that its samples have stacks.
  return recording.events.empty() ||
         std::ranges::any_of(recording.events, [](const perfdata::RecordedEvent& event) {
           return (event.attributes.sample_type &
                   (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) != 0;
         });
}

struct ScriptFlags : ProfileFlags {
  bool json = false;
  std::optional<bool> stacks;
  std::optional<bool> lines;

  /// DWARF is slow to read, so we ask only for what will be shown.
  [[nodiscard]] profile::SymbolOptions options(const perfdata::Recording& recording) const {
    profile::SymbolOptions chosen = symbols;
    chosen.lines = lines.value_or(json);
    chosen.inlines =
        chosen.inlines && (json || stacks.value_or(may_have_stacks(recording)) || chosen.lines);
    return chosen;
  }
};

class ScriptPrinter final : public profile::Symbolizer {
 public:
  ScriptPrinter(const perfdata::Recording& recording, const ScriptFlags& flags)
      : Symbolizer(recording, flags.options(recording)),
        writer_(flags.json ? json_samples(recording, *this)
                           : text_samples(recording, *this, flags.stacks)) {}

  void on_sample(const perfdata::Sample& sample) override {
    constexpr std::size_t pipe_capacity = std::size_t{64} << 10;
    writer_->append(sample, waiting_);
    if (waiting_.size() >= pipe_capacity) flush();
  }

  [[nodiscard]] bool should_stop() const override { return !printed_; }

  void flush() {
    if (printed_) {
      printed_ = print(waiting_);
      reader_left_ = !printed_ && errno == EPIPE;
    }
    waiting_.clear();
  }

  [[nodiscard]] const Result<void>& printed() const { return printed_; }
  /// Whether the output pipe was closed, as `head` does once it has enough lines.
  [[nodiscard]] bool reader_left() const { return reader_left_; }

 private:
  std::unique_ptr<SampleWriter> writer_;
  std::string waiting_;
  Result<void> printed_;  ///< Keeps the first write error.
  bool reader_left_ = false;
};

void warn_of_gaps(const perfdata::ReadSummary& summary) {
  std::vector<std::string> gaps;
  if (summary.lost > 0) gaps.push_back("lost " + plural(summary.lost, "record"));
  if (summary.throttles > 0) gaps.push_back("was throttled " + plural(summary.throttles, "time"));
  if (gaps.empty()) return;
  warn(Error{Errc::resources, "the recording " + join(gaps, " and "),
             "record with a lower frequency or a longer period"});
}

Result<void> script(std::span<char*> arguments) {
  ScriptFlags flags;
  const auto operands = parse(
      {.command = "script",
       .summary =
           "Prints the samples of a perf.data file in the order of time, as `perf script` does.",
       .flags = flags.around(
           {json_flag(flags.json),
            {0, "stacks", nullptr, "show each sample's call stack; the default if it has one",
             choose(flags.stacks, true)},
            {'G', "no-stacks", nullptr, "show one line a sample", choose(flags.stacks, false)},
            {0, "lines", nullptr, "show source lines; the default with --json",
             choose(flags.lines, true)},
            {0, "no-lines", nullptr, "leave source lines out", choose(flags.lines, false)}})},
      arguments);
  PERFTALLY_TRY(operands);
  if (!*operands) return {};
  auto reader = flags.open();
  PERFTALLY_TRY(reader);

  std::signal(SIGPIPE, SIG_IGN);
  ScriptPrinter printer{reader->recording(), flags};
  ProgressLine progress{"Writing samples"};
  const bool watched = may_reach_terminal(STDOUT_FILENO);
  const auto summary = reader->read(printer, [&](std::uint64_t done, std::uint64_t total) {
    printer.flush();  // A user watching a live recording should not wait for the buffer to fill.
    if (!watched) progress.update(done, total);
  });
  progress.clear();
  printer.flush();
  if (printer.reader_left()) return {};
  PERFTALLY_TRY(printer.printed());
  for (const Error& warning : printer.warnings()) warn(warning);
  PERFTALLY_TRY(summary);
  for (const Error& warning : summary->warnings) warn(warning);
  warn_of_gaps(*summary);
  return {};
}

}  // namespace

int script_command(std::span<char*> arguments) {
  return status_of([&] { return script(arguments); });
}

}  // namespace perftally::tool
