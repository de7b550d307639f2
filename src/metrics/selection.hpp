// From the names of -M to metrics, to their events, and to a plan.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "metrics/constants.hpp"
#include "metrics/library.hpp"

namespace perftally::metrics {

/// `names` are those of ratios, metrics and groups, with commas between, in any letter case.
/// `topdown` is levels 1 and 2, or as much of them as the CPU has. A metric that the machine cannot
/// count is no error: it will be unavailable, with the reason. An unknown name is `unknown_event`.
Result<Selection> select(std::string_view names, const MetricLibrary& library,
                         const FormulaContext& formula_context = {});

/// The groups that `select` knows.
std::vector<std::string> group_names(const MetricLibrary& library);

struct MeasurementRequest {
  std::string events;   ///< The list of -e, or empty.
  std::string metrics;  ///< The names of -M, or empty.
  std::string event_dir;
  FormulaContext formula_context;
  /// What to count if that leaves nothing, as when no metric can be counted here.
  std::string_view fallback = "task-clock";
};

struct ResolvedEvents {
  std::string list;  ///< Those asked for, and after them the metrics' own.
  Selection selection;
  std::vector<events::Event> events;
};

/// Looks the names of events and metrics up.
Result<ResolvedEvents> resolve(const MeasurementRequest& request, const events::Machine& machine);

/// Groups events for perf_event, so that the inputs of each metric count at the same time.
events::Plan plan_for_metrics(std::vector<events::Event> events, const events::Machine& machine,
                              const Selection& selection = {});

struct MeasurementPlan {
  std::string events;  ///< As ResolvedEvents::list.
  Selection selection;
  events::Plan plan;  ///< `MetricSet{plan.events, selection}` evaluates its counts.
};

/// Both steps, for a caller that has no choice of engine.
Result<MeasurementPlan> plan_measurement(const MeasurementRequest& request,
                                         const events::Machine& machine);

struct SelectedMetric {
  SharedDefinition definition;
  std::vector<std::string> events;  ///< What it needs.
  std::string unavailable;          ///< Why the machine cannot count them.
  std::vector<std::size_t> groups;  ///< Those of the plan that count them.
};

/// The CPU's metrics in a selection, in the order in which they are evaluated.
std::vector<SelectedMetric> describe(const Selection& selection, const events::Plan& plan = {});

}  // namespace perftally::metrics
