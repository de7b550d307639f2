#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "commands/stat/output.hpp"
#include "measure/measurer.hpp"

namespace perftally::tool {
namespace {

constexpr std::int64_t largest = std::numeric_limits<std::int32_t>::max();

CliFlag::Handler amount(std::optional<double>& target) {
  return [&target](const std::string& text) -> Result<void> {
    target = parse_double(trim(text));
    if (target && std::isnormal(*target) && *target > 0) return {};
    return Error{Errc::invalid_argument, fmt::format("cannot use '{}'", text),
                 "give a number above 0, such as 4096 or 1e6"};
  };
}

CliFlag::Handler variable(std::vector<std::string>& variables) {
  return [&variables](const std::string& text) -> Result<void> {
    if (text.empty() || text.front() == '=')
      return Error{Errc::invalid_argument, "the variable has no name", "give NAME or NAME=VALUE"};
    variables.push_back(text);
    return {};
  };
}

CliFlag::Handler group_by(Grouping& target, Grouping grouping) {
  return [&target, grouping](const std::string&) -> Result<void> {
    if (target != Grouping::all && target != grouping) {
      return Error{Errc::invalid_argument, "-A, --per-core and --per-socket exclude each other",
                   "keep one of them"};
    }
    target = grouping;
    return {};
  };
}

CliFlag::Handler split_by(bool& by_function) {
  return [&by_function](const std::string& text) -> Result<void> {
    by_function = text == "function";
    if (by_function) return {};
    return Error{Errc::invalid_argument, fmt::format("cannot split the counts by '{}'", text),
                 "write --by function; for threads there is --per-thread, and for CPUs -A"};
  };
}

/// As in perf, level 0 means the default level.
CliFlag::Handler top_down(int& level) {
  return [&level](const std::string& text) -> Result<void> {
    const auto parsed = whole_number(text.empty() ? "0" : text, 0, 9);
    PERFTALLY_TRY(parsed);
    level = std::max({level, 1, static_cast<int>(*parsed)});
    return {};
  };
}

/// Whose work to count, and how to split it.
std::vector<CliFlag> target_flags(MeasureOptions& stat) {
  return {
      {'p', "pid", "PIDS", "count these processes, until they or COMMAND end",
       process_list(stat.processes)},
      {'t', "tid", "TIDS", "count these threads; with -i, them alone", thread_list(stat.threads)},
      {'i', "no-inherit", nullptr, "leave out the threads and processes that it starts",
       set(stat.inherit, false)},
      {0, "per-thread", nullptr, "give each thread's counts, with its name", set(stat.per_thread)},
      {0, "by", "function", "give each function's own counts, by the soft engine",
       split_by(stat.by_function)},
      only_in_flag(stat.only_in),
      {'a', "all-cpus", nullptr, "count all that runs on every CPU", set(stat.all_cpus)},
      cpus_flag(stat.cpus),
      cgroups_flag(stat.cgroups),
      {'A', "no-aggr", nullptr, "give each CPU's counts", group_by(stat.grouping, Grouping::cpu)},
      {0, "per-core", nullptr, "each core's", group_by(stat.grouping, Grouping::core)},
      {0, "per-socket", nullptr, "each socket's", group_by(stat.grouping, Grouping::socket)},
  };
}

Syntax syntax_of(EventFlags& events, int& level, MeasureOptions& stat, OutputOptions& output) {
  Syntax syntax{
      .command = "stat",
      .operands = " [--] COMMAND...",
      .summary =
          "Counts a command and its children, running processes, whole CPUs or cgroups. "
          "Writes to standard error, and exits with the command's status.",
      .flags =
          {
              events.events_flag(),
              events.metrics_flag(),
              {0, "topdown", nullptr, "show what held the CPU up: -M TopdownL1", top_down(level)},
              {0, "td-level", "N", "the same, down to level N", top_down(level)},
              events.event_dir_flag(),
              engine_flag(stat.engine, "how to count: auto, perf, soft, direct or bpf"),
              geometry_flag(stat.geometry),
              {0, "repeatable", nullptr, "fix addresses, the environment and random bytes",
               set(stat.repeatable)},
              {0, "env", "NAME[=VALUE]", "with --repeatable, pass this variable on",
               variable(stat.variables)},
              {'I', "interval-print", "MS", "give the counts of every interval",
               store_number(stat.interval, 1, largest)},
              {'D', "delay", "MS", "start counting after this long; -1 waits for --control",
               store_number(stat.delay, -1, largest)},
              {0, "control", "fifo:CTL[,ACK]", "obey `enable` and `disable`; also fd:CTL[,ACK]",
               store(stat.control)},
              {0, "timeout", "MS", "stop counting after this long, and end the command",
               store_number(stat.timeout, 1, largest)},
              {'r', "repeat", "N", "give the mean of N runs; 0 runs until interrupted",
               store_number(stat.runs, 0, largest)},
              {0, "input", "FILE", "the command's standard input, in every run", store(stat.input)},
              {0, "prepare", "CMD", "a shell command to run, uncounted, before each run",
               store(stat.prepare)},
              {0, "pre", "CMD", nullptr, store(stat.prepare)},
              {0, "cleanup", "CMD", "and one to run after each", store(stat.cleanup)},
              {0, "post", "CMD", nullptr, store(stat.cleanup)},
              {0, "per", "N", "also give the counts for each of N elements", amount(stat.per)},
              {'x', "field-separator", "SEP", "write perf's CSV fields", store(output.separator)},
              {'j', "json", nullptr, "write perf's JSON, one object a line", set(output.json)},
              {0, "json-output", nullptr, nullptr, set(output.json)},
              {'o', "output", "FILE", "write there, not to standard error", store(output.path)},
              {0, "append", nullptr, "add to the file of -o", set(output.append)},
              {0, "save", "FILE",
               "also save the whole result as JSON; expands {rank}, {host} and {pid}",
               store(output.save)},
              {0, "callgrind", "FILE", "also save the counts by function, for KCachegrind",
               store(output.callgrind)},
          },
      .wraps_command = true,
      .operands_seen = &stat.command};
  const std::vector<CliFlag> targets = target_flags(stat);
  syntax.flags.insert(std::ranges::find(syntax.flags, 'I', &CliFlag::letter), targets.begin(),
                      targets.end());
  return syntax;
}

/// The last step of parsing: adds what follows from several flags together, and the defaults.
Result<MeasureOptions> with_implied(MeasureOptions options, EventFlags events, int level,
                                    const OutputOptions& output_options) {
  if (level > 0) PERFTALLY_TRY(append_list(events.metrics)(fmt::format("TopdownL{}", level)));
  options.events = events.asked_or_default(options.system_wide() ? "cpu-clock" : "task-clock");
  options.default_events = events.events.empty() && events.metrics.empty();
  if (options.default_events && !options.only_in.empty())
    options.events = "instructions,branches,loads,stores";
  options.metrics = events.metrics;
  options.event_dir = events.event_dir;
  if (!output_options.callgrind.empty()) options.by_function = true;
  options.saves = !output_options.save.empty();
  return options;
}

Result<int> count(std::span<char*> arguments, std::optional<StaleFiles>& stale) {
  EventFlags events;
  int level = 0;
  MeasureOptions typed;
  OutputOptions output_options;
  auto command = parse(syntax_of(events, level, typed, output_options), arguments);
  if (command && !*command) return 0;
  withdraw_earlier_output(output_options, typed, command.has_value(), stale);
  PERFTALLY_TRY(command);
  const auto options = with_implied(std::move(typed), std::move(events), level, output_options);
  PERFTALLY_TRY(options);

  auto stat = Measurer::prepare(*options);
  PERFTALLY_TRY(stat);
  auto output = StatOutput::open(output_options, *options);
  PERFTALLY_TRY(output);

  const MeasureOutcome outcome =
      stat->run([&](auto sections) { return output->write_interval(sections); });
  const Result<void> written =
      outcome.result ? output->write_result(*outcome.result) : Result<void>{};
  if (outcome.error) fail(*outcome.error);
  PERFTALLY_TRY(written);
  if (outcome.stopped_from_keyboard) ProcessState::die_of_interrupt();
  return outcome.exit_status;
}

}  // namespace

int stat_command(std::span<char*> arguments) {
  std::optional<StaleFiles> stale;  // Its destructor warns, after any error has been printed.
  return exit_status_of(count(arguments, stale), exit_own_failure);
}

}  // namespace perftally::tool
