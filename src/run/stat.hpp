// `perftally stat`, less its flags and its output.
#pragma once

#include "run/hooks.hpp"
#include "run/one_run.hpp"

namespace perftally::run {

/// There may be both a report and an error: runs that were counted are kept when a later one fails.
struct StatOutcome {
  std::optional<Report> report;
  std::optional<Error> error;
  int exit_status = 0;
  bool stopped_from_keyboard = false;
  int interrupted_by = 0;  ///< A signal to the tool, whatever the command made of it.
};

class Stat {
 public:
  /// Checks all that can be checked before anything runs.
  static Result<Stat> prepare(StatOptions options);

  StatOutcome run(const IntervalSink& on_interval);
  /// For a caller that has taken the signals over itself.
  StatOutcome run(const IntervalSink& on_interval, ProcessState& state);

 private:
  Stat(StatOptions options, events::Machine machine, events::Plan plan,
       std::optional<Control> control);
  Result<void> run_all(const RunContext& context, StatOutcome& outcome);
  Result<Run> count_once(RunContext context);
  Report summarise();

  StatOptions options_;
  events::Machine machine_;
  events::Plan plan_;
  std::optional<Control> control_;
  std::vector<Report> runs_;
  metrics::MetricSet metrics_;
  Hooks hooks_;
};

}  // namespace perftally::run
