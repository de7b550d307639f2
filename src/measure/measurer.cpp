#include "measure/measurer.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/text.hpp"
#include "counting/count_source.hpp"
#include "counting/prepare.hpp"
#include "counting/region_metrics.hpp"
#include "engines/direct/task/direct_run.hpp"
#include "engines/soft/binaries.hpp"
#include "engines/soft/events.hpp"
#include "launch/environment/stdin_watch.hpp"
#include "measure/option_checks.hpp"
#include "measure/repeatable.hpp"
#include "measure/soft_options.hpp"
#include "metrics/selection.hpp"
#include "results/repeats.hpp"

namespace perftally::tool {
namespace {

counting::RegionRequest region_request(const MeasureOptions& options, const events::Plan& plan) {
  std::error_code ignored;  // The program may change its directory before it loads the tables.
  Engine engine = options.engine == Engine::bpf ? Engine::perf : options.engine;
  // Were the program to make this choice again, its total would depend on how we came to ours.
  if (options.needs_soft && soft::decoder_path()) engine = Engine::soft;
  return {engine == Engine::soft ? events_for_translated_regions(plan, options) : options.events,
          std::filesystem::absolute(options.event_dir, ignored), engine};
}

/// A region has the tool's events, and perhaps the program's own after them.
ResultSection region_section(const Counts& counts, const ResultSection& total,
                             const metrics::MetricSet& metrics) {
  ResultSection section;
  for (const Count& ours : total.counts) {
    const bool left_out =
        !ours.value() && std::ranges::count(counts, ours.event(), &Count::event) == 0;
    section.counts.push_back(left_out ? ours : counts[ours.event()]);
  }
  section.metrics = counting::evaluate(metrics, section.counts);
  for (Count count : counts) {
    if (std::ranges::count(total.counts, count.event(), &Count::event) == 0) {
      section.counts.push_back(std::move(count));
    }
  }
  return section;
}

Counts all_unavailable(const ResultSection& total, const char* reason) {
  std::vector<Count> counts;
  counts.reserve(total.counts.size());
  for (const Count& count : total.counts) counts.emplace_back(count.label(), unavailable(reason));
  return counting::to_counts(std::move(counts));
}

void add_regions(RunResult& result, const counting::RegionTable& table,
                 const metrics::MetricSet& metrics) {
  for (RegionCounts& region : table.read(0, std::numeric_limits<std::uint64_t>::max())) {
    if (region.inclusive.size() == 0)
      region.inclusive = region.exclusive =
          all_unavailable(result.total, counting::RegionTable::lost_reason);
    result.regions.push_back(
        {.name = region.name,
         .calls = region.calls,
         .inclusive = region_section(region.inclusive, result.total, metrics),
         .exclusive = region_section(region.exclusive, result.total, metrics)});
  }
}

/// Where the total is partial too, its own note says why.
void note_partial_regions(RunResult& result) {
  const auto is_partial = [](const ResultSection& section) {
    return std::ranges::any_of(section.counts,
                               [](const Count& count) { return count.flags().has(Flag::partial); });
  };
  if (is_partial(result.total)) return;
  constexpr std::size_t most_named = 5;
  std::vector<std::string> names;
  for (const RegionResult& region : result.regions) {
    if (names.size() > most_named || !is_partial(region.inclusive)) continue;
    names.push_back(names.size() < most_named ? fmt::format("'{}'", region.name) : "and others");
  }
  if (names.empty()) return;
  result.note(
      fmt::format("some work of region {} is not counted, as when it is handed to another thread "
                  "or process, or a "
                  "call does not end where it began; fix: mark regions within the threads that do "
                  "the work, and end each call",
                  join(names, ", ")));
}

Error drained_input() {
  return {Errc::invalid_argument,
          "the first run read from standard input, so the next would not get the same input",
          "give the input with --input FILE, which is opened again for each run"};
}

}  // namespace

Result<Measurer> Measurer::prepare(MeasureOptions options) {
  PERFTALLY_TRY(check(options));
  if (options.splits_code() || options.geometry) options.engine = Engine::soft;
  events::Machine machine = events::Machine::host();
  auto planned = metrics::plan_measurement(
      {.events = options.events,
       .metrics = options.metrics,
       .event_dir = options.event_dir,
       .formula_context = {.system_wide = options.system_wide() && options.cgroups.empty(),
                           .cpus = options.cpus},
       .fallback = options.system_wide() ? "cpu-clock" : "task-clock"},
      machine);
  PERFTALLY_TRY(planned);
  options.events = std::move(planned->events);
  options.selection = std::move(planned->selection);
  if (options.engine == Engine::soft) PERFTALLY_TRY(soft::decoder_path());
  PERFTALLY_TRY(fit_to_soft_options(planned->plan, options));
  if (options.engine == Engine::direct) PERFTALLY_TRY(check_direct_engine(machine));
  options.needs_soft = options.engine == Engine::automatic && !options.metered() &&
                       counting::needs_soft(planned->plan, machine, os::Kernel::host());
  if (options.by_function_if_soft && (options.engine == Engine::soft || options.needs_soft))
    options.by_function = soft::counts_any(planned->plan.events);
  std::optional<ControlChannel> control;
  if (!options.control.empty()) {
    auto opened = ControlChannel::open(options.control);
    PERFTALLY_TRY(opened);
    control = std::move(*opened);
  }
  return Measurer{std::move(options), std::move(machine), std::move(planned->plan),
                  std::move(control)};
}

Measurer::Measurer(MeasureOptions options, events::Machine machine, events::Plan plan,
                   std::optional<ControlChannel> control)
    : options_(std::move(options)),
      machine_(std::move(machine)),
      plan_(std::move(plan)),
      control_(std::move(control)) {}

Result<Run> Measurer::count_once(RunContext context) {
  if (options_.system_wide()) return run_once(context);
  // A new table keeps the runs apart, and the hooks out. Without one, the rest is still counted.
  std::optional<counting::OfferedTable> regions;
  if (options_.counts_command()) {
    if (auto offered = counting::offer_region_table(region_request(options_, plan_)))
      regions = std::move(*offered);
  }
  Coverage coverage{options_, regions ? &*regions : nullptr};
  context.coverage = &coverage;
  auto run = run_once(context);
  if (!run || run->launch_failure) return run;
  if (regions) add_regions(run->result, regions->table, run->metrics);
  coverage.qualify(run->result);
  note_partial_regions(run->result);
  return run;
}

Result<void> Measurer::run_all(const RunContext& context, MeasureOutcome& outcome) {
  std::optional<StdinWatch> input;
  const bool repeats = options_.runs != 1;
  const bool is_baseline = options_.saves && options_.repeatable;
  if ((repeats || is_baseline) && options_.input.empty() && !options_.command.empty())
    input.emplace();
  const auto interrupted = [&] {
    while (context.state.next_interruption()) continue;
    return context.state.interrupted_by() != 0;
  };

  while (options_.runs == 0 || runs_.size() < options_.runs) {
    if (!interrupted()) PERFTALLY_TRY(hooks_.run("--prepare", options_.prepare, context.state));
    if (interrupted()) break;
    auto run = count_once(context);
    const auto cleaned = hooks_.run("--cleanup", options_.cleanup, context.state);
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
  RunResult result = options_.runs == 1 ? std::move(runs_.front()) : average(runs_, metrics_);
  result.command = options_.command;
  result.processes = options_.processes;
  result.thread_ids = options_.threads;
  result.per = options_.per;
  if (const auto ignored = control_ ? control_->ignored() : std::nullopt) {
    result.note(
        fmt::format("--control: '{}' was ignored; fix: send enable, disable or ping", *ignored));
  }
  result.machine = MachineSummary::of_host(machine_);
  for (std::string& note : notes_on(result.controls)) result.note(std::move(note));
  if (!result.controls.geometry.empty())
    result.note("misses are modelled, with " + result.controls.geometry);
  if (result.runs < options_.runs) {
    result.note(fmt::format("only {} of {} runs were made", result.runs, options_.runs));
  }
  return result;
}

MeasureOutcome Measurer::run(const IntervalSink& on_interval) {
  auto state = ProcessState::take_over();
  if (!state) return {.error = state.error(), .exit_status = exit_own_failure};
  return run(on_interval, *state);
}

MeasureOutcome Measurer::run(const IntervalSink& on_interval, ProcessState& state) {
  MeasureOutcome outcome;
  const auto ran = run_all(
      {options_, machine_, plan_, state, control_ ? &*control_ : nullptr, on_interval}, outcome);
  if (state.interrupted_by() != 0 && !(options_.prepare.empty() && options_.cleanup.empty()))
    hooks_.end_children();
  const bool cut_short = runs_.empty() || runs_.size() < options_.runs;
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
