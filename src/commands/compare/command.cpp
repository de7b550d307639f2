// The command line of `perftally compare`: its flags, its output and its exit status.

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
  return store_number(target, least, 1'000'000);
}

CliFlag::Handler one_more(std::vector<std::string>& values) {
  return [&values](const std::string& value) { return values.push_back(value), Result<void>{}; };
}

CliFlag::Handler add_limit(CompareOptions& options) {
  return [&options](const std::string& text) -> Result<void> {
    auto limit = parse_limit(text);
    PERFTALLY_TRY(limit);
    if (options.limit_on(limit->quantity) != nullptr) {
      return objection(limit->quantity.name() + " has two limits", "keep one of them");
    }
    if (limit->quantity.event == wall_time && limit->quantity.region)
      return objection("only the whole program is timed", "drop the region");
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
    return objection("--json and --markdown exclude each other", "keep one");
  if (output.html.empty()) return {};
  for (const std::string& input : files_named(options)) {
    if (input.empty() || !os::same_file(input, output.html)) continue;
    return objection(fmt::format("--html would overwrite {}", input),
                     "name another file, as in --html compare.html");
  }
  return os::check_replaceable(output.html);
}

Result<void> write_comparison(const Comparison& comparison, const CompareOutput& output) {
  // Write the page before printing: if the reader closes the pipe, SIGPIPE ends this process.
  const Result<void> page = output.html.empty()
                                ? Result<void>{}
                                : os::replace_file(output.html, html(comparison, output.functions));
  if (output.json || output.markdown) {
    PERFTALLY_TRY(print(output.json ? json(comparison) : markdown(comparison, output.functions)));
    // These formats are usually redirected to a file, but a CI log should still say what failed.
    if (comparison.gate > Gate::passed)
      PERFTALLY_TRY(os::write_all(STDERR_FILENO, gate_text(comparison), "the verdict"));
  } else {
    PERFTALLY_TRY(print(text(comparison, output.functions)));
  }
  PERFTALLY_TRY(page);
  return {};
}

/// Returns false if there is nothing more to do, as after --help.
Result<bool> parse_arguments(std::span<char*> arguments, CompareOptions& options,
                             CompareOutput& output) {
  EventFlags events;
  const auto operands =
      parse({.command = "compare",
             .operands = " BASELINE CANDIDATE...",
             .summary = "Says how the counts changed, and in which functions. Each "
                        "side is a command in one quoted string, or a file that "
                        "`stat --save` wrote. Commands run as under --repeatable.",
             .flags = compare_flags(events, options, output),
             .most_operands = arguments.size(),
             .operands_seen = &options.operands},
            arguments);
  PERFTALLY_TRY(operands);
  options.events = events.events;
  options.event_dir = events.event_dir;
  return operands->has_value();
}

Result<int> compare_sides(const CompareOptions& options, const CompareOutput& output) {
  PERFTALLY_TRY(check_output(output, options));

  // The native runs get a new progress line, because they go at a different pace.
  std::optional<ProgressLine> progress;
  const auto comparison = compare(options, [&](std::size_t done, std::size_t planned) {
    if (done == 0) progress.emplace(progress && options.times_runs() ? "Timing" : "Counting");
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
  CompareOptions options;
  CompareOutput output;
  const Result<bool> parsed = parse_arguments(arguments, options, output);
  if (parsed && !*parsed) return 0;
  std::optional<StaleFiles> stale;  // Warns when it is destroyed, so after any error.
  // In `--html base.json new.json` the user forgot the page's name: base.json is not our output.
  if (!output.html.ends_with(".json"))
    stale.emplace(std::vector{output.html}, files_named(options));
  if (!parsed) return fail(parsed.error());
  return exit_status_of(compare_sides(options, output));
}

}  // namespace perftally::tool
