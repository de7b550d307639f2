// The metrics of counts that may be of whole CPUs.
#pragma once

#include <algorithm>

#include "metrics/metric.hpp"

namespace perftally::tool {

/// As in perf, cpu-clock stands in for task-clock.
inline metrics::MetricSet metrics_with_either_clock(std::vector<events::Event> events,
                                                    const metrics::Selection& selection) {
  const bool stands_in = std::ranges::count(events, "task-clock", &events::Event::canonical) == 0;
  for (events::Event& event : events) {
    if (stands_in && event.canonical == "cpu-clock") event.canonical = "task-clock";
  }
  return metrics::MetricSet{events, selection};
}

}  // namespace perftally::tool
