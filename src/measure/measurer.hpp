// One measurement for `stat` or `compare`: its runs, the hooks around each, and their mean.
#pragma once

#include "launch/hooks.hpp"
#include "measure/one_run.hpp"

namespace perftally::tool {

/// There may be both a result and an error: runs that were counted are kept when a later one fails.
struct MeasureOutcome {
  std::optional<RunResult> result;
  std::optional<Error> error;
  int exit_status = 0;
  bool stopped_from_keyboard = false;
  int interrupted_by = 0;  ///< The signal that the tool got, even if the command ignored it.
};

class Measurer {
 public:
  /// Checks all that can be checked before anything runs.
  static Result<Measurer> prepare(const MeasureOptions& options);

  MeasureOutcome run(const IntervalSink& on_interval);
  /// Use this overload if the caller has already called ProcessState::take_over().
  MeasureOutcome run(const IntervalSink& on_interval, ProcessState& state);

 private:
  explicit Measurer(MeasureSetup setup) : setup_(std::move(setup)) {}
  Result<void> run_all(const IntervalSink& on_interval, ProcessState& state,
                       MeasureOutcome& outcome);
  RunResult summarise();

  MeasureSetup setup_;
  std::optional<ControlChannel> control_;
  std::vector<RunResult> runs_;
  metrics::MetricSet metrics_;
  Hooks hooks_;
};

}  // namespace perftally::tool
