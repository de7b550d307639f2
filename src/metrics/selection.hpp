// Turns the names given to -M into metrics, and adds the events that they need to the -e list.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "metrics/constants.hpp"
#include "metrics/library.hpp"

namespace perftally::metrics {

/// `names` is a comma-separated list of ratios, metrics and metric groups, in any letter case.
/// `topdown` selects levels 1 and 2, as far as the CPU has them. An unknown name fails with
/// Errc::unknown_event. A metric that the machine cannot count is not an error: it evaluates as
/// unavailable, with the reason.
Result<Selection> select(std::string_view names, const MetricLibrary& library,
                         const FormulaContext& formula_context = {});

/// The names of the metric groups that select() accepts.
std::vector<std::string> group_names(const MetricLibrary& library);

struct MeasurementRequest {
  std::string events;   ///< The list of -e, or empty.
  std::string metrics;  ///< The names of -M, or empty.
  std::string event_dir;
  FormulaContext formula_context;
  /// The event to count if the list would be empty, as when no metric can be counted here.
  std::string_view fallback = "task-clock";
};

struct ResolvedEvents {
  std::string list;  ///< The requested events, followed by those added for metrics.
  Selection selection;
  std::vector<events::Event> events;
};

/// Looks up the names of events and metrics.
Result<ResolvedEvents> resolve(const MeasurementRequest& request, const events::Machine& machine);

/// Groups events for perf_event, so that the inputs of each metric count at the same time.
events::Plan plan_for_metrics(std::vector<events::Event> events, const events::Machine& machine,
                              const Selection& selection = {});

struct MeasurementPlan {
  std::string events;  ///< See ResolvedEvents::list.
  Selection selection;
  events::Plan plan;  ///< `MetricSet{plan.events, selection}` evaluates its counts.
};

/// resolve() and then plan_for_metrics(), for a caller that has no choice of engine.
Result<MeasurementPlan> plan_measurement(const MeasurementRequest& request,
                                         const events::Machine& machine);

struct SelectedMetric {
  SharedDefinition definition;
  std::vector<std::string> events;  ///< The events that it needs.
  std::string unavailable;          ///< Why the machine cannot count them.
  std::vector<std::size_t> groups;  ///< The indices of the plan's groups that count them.
};

/// Describes a selection's CPU-specific metrics, for `list` and `plan`, in the order of evaluation.
std::vector<SelectedMetric> describe(const Selection& selection, const events::Plan& plan = {});

}  // namespace perftally::metrics
