#include "measure/one_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "measure/controls.hpp"
#include "measure/named_regions.hpp"

namespace perftally::tool {
namespace {

/// Empty if there is no command.
Result<std::optional<Child>> fork_command(const Program& program, const std::string& input_path,
                                          ProcessState& state) {
  if (program.words.empty()) return std::optional<Child>{};
  const os::Descriptor input = input_path.empty() ? os::Descriptor{} : state.open_input(input_path);
  if (const int cause = errno; !input_path.empty() && !input) {
    return system_error(cause, fmt::format("--input: cannot read {}", input_path),
                        "name a file that exists, or that --prepare makes");
  }
  auto child = Child::fork(program, input.get(), state);
  PERFTALLY_TRY(child);
  return std::optional<Child>{std::move(*child)};
}

/// Fails if no event can be counted. A run that only a signal ends would otherwise wait in vain.
Result<void> check_something_counts(std::span<const CountedEvent> events,
                                    const std::string& advice) {
  const auto counts = [](const CountedEvent& event) { return event.traits.unavailable.empty(); };
  if (std::ranges::any_of(events, counts)) return {};
  const std::string cause = "nothing can be counted: " + events.front().traits.unavailable;
  if (advice.empty()) return Error{Errc::unsupported, cause};
  auto [second_cause, fix] = split_reason(advice);
  return Error{Errc::unsupported, cause + ", and " + second_cause, std::move(fix)};
}

void record_ending(RunResult& result, const WatchResult& ended, const Watched& watched) {
  // If the command only sets how long counting lasts, ending it at the timeout is no failure.
  const bool counted = watched.schedule.counts_command;
  if (ended.ending && (counted || !ended.timed_out)) result.exit_status = ended.ending->status;
  if (ended.timed_out && counted) {
    result.controls.cut_short = "--timeout";
  } else if (watched.state.interrupted_by() != 0 && counted) {
    result.controls.cut_short = fmt::format("signal {}", watched.state.interrupted_by());
  }
}

}  // namespace

Schedule schedule_of(const MeasureOptions& options) {
  return {.counts_command = options.counts_command(),
          .processes = options.processes,
          .threads = options.threads,
          .delay = options.delay,
          .interval = options.interval,
          .timeout = options.timeout};
}

Result<Run> run_once(const MeasureSetup& setup, ProcessState& state, ControlChannel* control,
                     const IntervalSink& on_interval) {
  const MeasureOptions& options = setup.options;
  auto opened = open_counters(setup);
  PERFTALLY_TRY(opened);
  auto& [assignment, regions, counters] = *opened;

  Run run{.result = {.controls = controls_for(options, assignment.engine(), setup.machine)}};
  RunResult& result = run.result;
  if (!assignment.note.empty()) result.note(assignment.note);
  const auto& environment = result.controls.environment;
  Program program{.words = options.command,
                  .environment = environment ? &environment->variables : nullptr,
                  .fixed_addresses = options.repeatable};
  for (const auto& counter : counters) counter->prepare(program);
  auto child = fork_command(program, options.input, state);
  PERFTALLY_TRY(child);

  const Watched watched = Watched::of(schedule_of(options), state, *child, control);
  Coverage coverage{options, watched, assignment.by_cpu, regions ? &*regions : nullptr};
  for (const auto& counter : counters)
    PERFTALLY_TRY(counter->attach(watched.child, watched.counts_from_start));
  Combiner combiner{*opened, coverage, options, setup.resolved.selection, on_interval};
  if (watched.child == nullptr && !options.timeout)
    PERFTALLY_TRY(check_something_counts(combiner.events(), assignment.note));

  const WatchResult ended = watch(watched, combiner);
  record_ending(result, ended, watched);
  if (watched.child != nullptr) run.launch_failure = watched.child->launch_failure();
  if (run.launch_failure) return run;

  PERFTALLY_TRY(combiner.finish(ended, result));
  run.metrics = combiner.metrics();
  if (regions) add_regions(result, regions->table, run.metrics);
  coverage.qualify(result);
  note_partial_regions(result);
  return run;
}

}  // namespace perftally::tool
