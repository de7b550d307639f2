// Counts a command, or running processes, once.
#pragma once

#include <functional>

#include "events/planning/plan.hpp"
#include "launch/child.hpp"
#include "launch/control.hpp"
#include "measure/coverage.hpp"
#include "measure/options.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

/// Gets each interval as it ends: one section, or one for each thread. False if no one is reading.
using IntervalSink = std::function<bool(std::span<const ResultSection>)>;

struct RunContext {
  const MeasureOptions& options;
  const events::Machine& machine;
  const events::Plan& plan;
  ProcessState& state;
  ControlChannel* control = nullptr;
  const IntervalSink& on_interval;
  Coverage* coverage = nullptr;  ///< Null unless `stat` counts tasks.
};

struct Run {
  RunResult result;  ///< Only what differs from run to run.
  metrics::MetricSet metrics;
  std::optional<Error> launch_failure;  ///< Then the report holds only the exit status.
};

Result<Run> run_once(const RunContext& context);

}  // namespace perftally::tool
