// Counts a command, running tasks or CPUs once: opens the counters, launches, watches and combines.
#pragma once

#include "launch/control.hpp"
#include "measure/combiner.hpp"

namespace perftally::tool {

struct Run {
  RunResult result;  ///< Only what differs from run to run.
  metrics::MetricSet metrics;
  std::optional<Error> launch_failure;  ///< The result then holds only the exit status.
};

/// `control` is null without --control.
Result<Run> run_once(const MeasureSetup& setup, ProcessState& state, ControlChannel* control,
                     const IntervalSink& on_interval);

/// When to count, and for how long.
Schedule schedule_of(const MeasureOptions& options);

}  // namespace perftally::tool
