// Shorthands for tests that open the perf engine's counters themselves.
#pragma once

#include "engines/perf_event/layout.hpp"
#include "metrics/selection.hpp"

namespace perftally::testing {

inline events::Plan plan_events(std::string_view list, const events::Machine& machine) {
  return metrics::plan_measurement({.events = std::string{list}}, machine).value().plan;
}

inline metrics::MetricSet metrics_of(const perf_event::Layout& layout,
                                     const metrics::Selection& selection = {}) {
  return metrics::MetricSet{as_opened(layout.counted_events()), selection};
}

}  // namespace perftally::testing
