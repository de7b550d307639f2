// Turns the list of events and metrics that a program asks for into what each engine must open.
#pragma once

#include <perftally/counters.hpp>

#include "engines/assign/assign.hpp"
#include "metrics/selection.hpp"
#include "os/kernel.hpp"

namespace perftally::counting {

/// `list` may mix metrics and metric groups with events: "topdown:u,page-faults". If an event and a
/// metric share a name, the event wins. A metric's modifiers apply to the events added for metrics.
Result<metrics::ResolvedEvents> resolve_list(std::string_view list, const events::Machine& machine,
                                             const std::string& event_dir = {});

struct RegionPlan {
  Assignment assignment;
  events::Plan for_perf;  ///< The groups of the perf engine's share.
  /// The events that were asked for, followed by any that the planner added as group leaders.
  std::vector<events::Event> events;
};

/// Fails if `engine` cannot count regions here.
Result<RegionPlan> plan_region(const metrics::ResolvedEvents& resolved, Engine engine,
                               const events::Machine& machine, os::Kernel& kernel);

}  // namespace perftally::counting
