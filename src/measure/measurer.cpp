#include "measure/measurer.hpp"

#include <fmt/core.h>

#include "engines/assign/survey.hpp"
#include "engines/direct/task/run_counter.hpp"
#include "launch/environment/stdin_watch.hpp"
#include "measure/controls.hpp"
#include "measure/option_checks.hpp"
#include "results/repeats.hpp"

namespace perftally::tool {
namespace {

Error drained_input() {
  return {Errc::invalid_argument,
          "the first run read from standard input, so the next would not get the same input",
          "give the input with --input FILE, which is opened again for each run"};
}

}  // namespace

Result<Measurer> Measurer::prepare(const MeasureOptions& options) {
  PERFTALLY_TRY(check(options));
  events::Machine machine = events::Machine::host();
  auto resolved = metrics::resolve(
      {.events = options.events,
       .metrics = options.metrics,
       .event_dir = options.event_dir,
       .formula_context = {.system_wide = options.system_wide() && options.cgroups.empty(),
                           .cpus = options.cpus},
       .fallback = options.system_wide() ? "cpu-clock" : "task-clock"},
      machine);
  PERFTALLY_TRY(resolved);
  for (events::Event& event : resolved->events) event.by_default = options.default_events;

  // Each run is assigned its own engines. This trial finds errors before --prepare runs.
  const EngineDemand demand = demand_of(options);
  EngineLimits limits = survey(resolved->events, demand, machine, os::Kernel::host());
  const auto trial = assign(resolved->events, demand, limits);
  PERFTALLY_TRY(trial);
  PERFTALLY_TRY(check_events(options, resolved->events));
  if (trial->engine() == Engine::direct) PERFTALLY_TRY(direct::check_engine(machine));

  Measurer measurer{{options, std::move(machine), std::move(*resolved), std::move(limits)}};
  if (options.control.empty()) return measurer;
  auto control = ControlChannel::open(options.control);
  PERFTALLY_TRY(control);
  measurer.control_ = std::move(*control);
  return measurer;
}

Result<void> Measurer::run_all(const IntervalSink& on_interval, ProcessState& state,
                               MeasureOutcome& outcome) {
  const MeasureOptions& options = setup_.options;
  std::optional<StdinWatch> input;
  const bool repeats = options.runs != 1;
  const bool is_baseline = options.saves && options.repeatable;
  if ((repeats || is_baseline) && options.input.empty() && !options.command.empty())
    input.emplace();
  const auto interrupted = [&] {
    while (state.next_interruption()) continue;
    return state.interrupted_by() != 0;
  };

  while (options.runs == 0 || runs_.size() < options.runs) {
    if (!interrupted()) PERFTALLY_TRY(hooks_.run("--prepare", options.prepare, state));
    if (interrupted()) break;
    auto run = run_once(setup_, state, control_ ? &*control_ : nullptr, on_interval);
    const auto cleaned = hooks_.run("--cleanup", options.cleanup, state);
    PERFTALLY_TRY(run);
    if (run->launch_failure) {
      outcome.exit_status = run->result.exit_status;
      return *run->launch_failure;
    }
    if (input) run->result.controls.had_input = input->had_input();
    if (input && repeats && !interrupted() && input->consumed()) {
      runs_.clear();
      return drained_input();
    }
    // A run that was cut short would spoil the mean of the whole ones.
    if (interrupted() && !runs_.empty()) break;

    runs_.push_back(std::move(run->result));
    metrics_ = std::move(run->metrics);
    PERFTALLY_TRY(cleaned);
  }
  return {};
}

RunResult Measurer::summarise() {
  const MeasureOptions& options = setup_.options;
  RunResult result = options.runs == 1 ? std::move(runs_.front()) : average(runs_, metrics_);
  result.command = options.command;
  result.processes = options.processes;
  result.thread_ids = options.threads;
  result.per = options.per;
  if (const auto ignored = control_ ? control_->ignored() : std::nullopt) {
    result.note(
        fmt::format("--control: '{}' was ignored; fix: send enable, disable or ping", *ignored));
  }
  result.machine = MachineSummary::of_host(setup_.machine);
  for (Note& note : notes_on(result.controls)) result.note(std::move(note));
  if (!result.controls.geometry.empty())
    result.note("misses are modelled, with " + result.controls.geometry);
  if (result.runs < options.runs) {
    result.note(fmt::format("only {} of {} runs were made", result.runs, options.runs));
  }
  return result;
}

MeasureOutcome Measurer::run(const IntervalSink& on_interval) {
  auto state = ProcessState::take_over();
  if (!state) return {.error = state.error(), .exit_status = exit_own_failure};
  return run(on_interval, *state);
}

MeasureOutcome Measurer::run(const IntervalSink& on_interval, ProcessState& state) {
  const MeasureOptions& options = setup_.options;
  MeasureOutcome outcome;
  const auto ran = run_all(on_interval, state, outcome);
  if (state.interrupted_by() != 0 && !(options.prepare.empty() && options.cleanup.empty()))
    hooks_.end_children();
  const bool cut_short = runs_.empty() || runs_.size() < options.runs;
  if (!runs_.empty()) outcome.result = summarise();

  if (!ran) {
    outcome.error = ran.error();
    if (outcome.exit_status == 0) outcome.exit_status = exit_own_failure;
  } else if (outcome.result && (outcome.result->exit_status != 0 || !cut_short)) {
    outcome.exit_status = outcome.result->exit_status;
  } else {
    outcome.exit_status = 128 + state.interrupted_by();
  }
  outcome.interrupted_by = state.interrupted_by();
  outcome.stopped_from_keyboard =
      state.had_keyboard_interrupt() && outcome.exit_status == 128 + SIGINT;
  return outcome;
}

}  // namespace perftally::tool
