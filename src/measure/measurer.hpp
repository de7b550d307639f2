// `perftally stat`, less its flags and its output.
#pragma once

#include "launch/hooks.hpp"
#include "measure/one_run.hpp"

namespace perftally::tool {

/// There may be both a report and an error: runs that were counted are kept when a later one fails.
struct MeasureOutcome {
  std::optional<RunResult> result;
  std::optional<Error> error;
  int exit_status = 0;
  bool stopped_from_keyboard = false;
  int interrupted_by = 0;  ///< A signal to the tool, whatever the command made of it.
};

class Measurer {
 public:
  /// Checks all that can be checked before anything runs.
  static Result<Measurer> prepare(MeasureOptions options);

  MeasureOutcome run(const IntervalSink& on_interval);
  /// For a caller that has taken the signals over itself.
  MeasureOutcome run(const IntervalSink& on_interval, ProcessState& state);

 private:
  Measurer(MeasureOptions options, events::Machine machine, events::Plan plan,
           std::optional<ControlChannel> control);
  Result<void> run_all(const RunContext& context, MeasureOutcome& outcome);
  Result<Run> count_once(RunContext context);
  RunResult summarise();

  MeasureOptions options_;
  events::Machine machine_;
  events::Plan plan_;
  std::optional<ControlChannel> control_;
  std::vector<RunResult> runs_;
  metrics::MetricSet metrics_;
  Hooks hooks_;
};

}  // namespace perftally::tool
