// Counts a command, or running processes, once.
#pragma once

#include <functional>

#include "events/plan.hpp"
#include "run/child.hpp"
#include "run/control.hpp"
#include "run/coverage.hpp"
#include "run/report.hpp"
#include "run/stat_options.hpp"

namespace perftally::run {

/// Gets each interval as it ends: one section, or one for each thread. False if no one is reading.
using IntervalSink = std::function<bool(std::span<const Section>)>;

struct RunContext {
  const StatOptions& options;
  const events::Machine& machine;
  const events::Plan& plan;
  ProcessState& state;
  Control* control = nullptr;
  const IntervalSink& on_interval;
  Coverage* coverage = nullptr;  ///< Null unless `stat` counts tasks.
};

struct Run {
  Report report;  ///< Only what differs from run to run.
  metrics::MetricSet metrics;
  std::optional<Error> launch_failure;  ///< Then the report holds only the exit status.
};

Result<Run> run_once(const RunContext& context);

}  // namespace perftally::run
