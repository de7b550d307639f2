#include "commands/compare/compare.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "cli/progress.hpp"
#include "cli/stale_files.hpp"
#include "commands/compare/running/operands.hpp"
#include "commands/compare/views/views.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {
namespace {

constexpr int exit_exceeded = 1;
constexpr int exit_inconclusive = 3;

struct CompareOutput {
  bool json = false;
  bool markdown = false;
  std::string html;
  std::size_t functions = 10;
};

CliFlag::Handler at_least(std::int64_t least, std::size_t& target) {
  return [&target, least](const std::string& text) -> Result<void> {
    const auto number = whole_number(text, least, 1'000'000);
    PERFTALLY_TRY(number);
    target = static_cast<std::size_t>(*number);
    return {};
  };
}

CliFlag::Handler one_more(std::vector<std::string>& values) {
  return [&values](const std::string& value) { return values.push_back(value), Result<void>{}; };
}

CliFlag::Handler add_limit(CompareOptions& options) {
  return [&options](const std::string& text) -> Result<void> {
    auto limit = parse_limit(text);
    PERFTALLY_TRY(limit);
    if (options.limit_on(limit->quantity) != nullptr) {
      return Error{Errc::invalid_argument, limit->quantity.name() + " has two limits",
                   "keep one of them"};
    }
    if (limit->quantity.event == wall_time) {
      if (limit->quantity.region)
        return Error{Errc::invalid_argument, "only the whole program is timed", "drop the region"};
      options.time = true;
    }
    options.limits.push_back(std::move(*limit));
    return {};
  };
}

std::vector<CliFlag> compare_flags(EventFlags& events, CompareOptions& options,
                                   CompareOutput& output) {
  return {
      events.events_flag(),
      events.event_dir_flag(),
      engine_flag(options.engine),
      only_in_flag(options.only_in),
      geometry_flag(options.geometry),
      {0, "fail-above", "LIMIT",
       "[REGION/]EVENT=PERCENT: exit with 1 if it rose by more, or 3 if the noise hides that",
       add_limit(options)},
      {0, "time", nullptr, "also time native runs", set(options.time)},
      {0, "cwd", "DIR", "run there; give one, or one for each command",
       one_more(options.directories)},
      {0, "input", "FILE", "the standard input of every run", store(options.input)},
      {0, "prepare", "CMD", "a shell command to run, uncounted, before each run",
       one_more(options.prepare)},
      {0, "cleanup", "CMD", "and one to run after each", one_more(options.cleanup)},
      {0, "env", "NAME[=VALUE]", "pass this variable on", one_more(options.variables)},
      {0, "repeatable", nullptr, nullptr, [](const std::string&) { return Result<void>{}; }},
      {0, "warmup", "N", "runs of each command to discard first (1)", at_least(0, options.warmups)},
      {'r', "repeat", "N", "make just N runs of each", at_least(1, options.runs)},
      {0, "max-runs", "N", "make at most N, however noisy they are (40)",
       at_least(2, options.most_runs)},
      {0, "show-output", nullptr, "let the commands write to standard error",
       set(options.show_output)},
      {0, "functions", "N", "list the N functions that moved most (10)",
       at_least(0, output.functions)},
      json_flag(output.json),
      {0, "markdown", nullptr, "write Markdown, for a pull request", set(output.markdown)},
      {0, "html", "FILE", "also write a page with plots", store(output.html)},
  };
}

Result<void> check_output(const CompareOutput& output, const CompareOptions& options) {
  if (output.json && output.markdown)
    return Error{Errc::invalid_argument, "--json and --markdown exclude each other", "keep one"};
  if (output.html.empty()) return {};
  for (const std::string& input : files_named(options)) {
    if (input.empty() || !os::same_file(input, output.html)) continue;
    return Error{Errc::invalid_argument, fmt::format("--html would overwrite {}", input),
                 "name another file, as in --html compare.html"};
  }
  return os::check_replaceable(output.html);
}

Result<void> write_comparison(const Comparison& comparison, const CompareOutput& output) {
  // First, since a reader that closes the pipe ends us.
  const Result<void> page = output.html.empty()
                                ? Result<void>{}
                                : os::replace_file(output.html, html(comparison, output.functions));
  if (output.json || output.markdown) {
    PERFTALLY_TRY(print(output.json ? json(comparison) : markdown(comparison, output.functions)));
    // That goes to a file, and the job's log should still say why it failed.
    if (comparison.gate > Gate::passed)
      PERFTALLY_TRY(os::write_all(STDERR_FILENO, gate_text(comparison), "the verdict"));
  } else {
    PERFTALLY_TRY(print(text(comparison, output.functions)));
  }
  PERFTALLY_TRY(page);
  return {};
}

Result<int> compare_sides(std::span<char*> arguments, std::optional<StaleFiles>& stale) {
  EventFlags events;
  CompareOptions options;
  CompareOutput output;
  auto operands = parse({.command = "compare",
                         .operands = " BASELINE CANDIDATE...",
                         .summary = "Says how the counts changed, and in which functions. Each "
                                    "side is a command in one quoted string, or a file that "
                                    "`stat --save` wrote. Commands run as under --repeatable.",
                         .flags = compare_flags(events, options, output),
                         .most_operands = arguments.size(),
                         .operands_seen = &options.operands},
                        arguments);
  if (operands && !*operands) return 0;
  // In `--html base.json new.json`, the page's name was forgotten.
  if (!output.html.ends_with(".json"))
    stale.emplace(std::vector{output.html}, files_named(options));
  PERFTALLY_TRY(operands);
  options.events = events.events;
  options.event_dir = events.event_dir;
  PERFTALLY_TRY(check_output(output, options));

  // The native runs start a line of their own, so that its estimate is of their pace.
  std::optional<ProgressLine> progress;
  const auto comparison = compare(options, [&](std::size_t done, std::size_t planned) {
    if (done == 0) progress.emplace(progress && options.time ? "Timing" : "Counting");
    if (!options.show_output) progress->update(done, planned);
  });
  progress.reset();
  PERFTALLY_TRY(comparison);
  PERFTALLY_TRY(write_comparison(*comparison, output));
  if (comparison->gate == Gate::exceeded) return exit_exceeded;
  return comparison->gate == Gate::inconclusive ? exit_inconclusive : 0;
}

}  // namespace

int compare_command(std::span<char*> arguments) {
  std::optional<StaleFiles> stale;  // Its warning comes after the error.
  const Result<int> status = compare_sides(arguments, stale);
  return status ? *status : fail(status.error());
}

}  // namespace perftally::tool
