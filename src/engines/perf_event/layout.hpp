// Maps events to the perf_event counters that were opened for them. It holds no descriptors, so it
// can outlive the counters.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "engines/counted_event.hpp"
#include "engines/perf_event/attributes.hpp"
#include "events/perf_metrics.hpp"
#include "events/planning/core_encoding.hpp"
#include "events/planning/plan.hpp"

namespace perftally::perf_event {

inline std::shared_ptr<const EventLabel> label_of(const events::Event& event,
                                                  const events::Modifiers& actual) {
  return std::make_shared<const EventLabel>(
      EventLabel{.event = event.name,
                 .counted_as = event.counted_as(actual),
                 .unit = event.unit,
                 .scale = event.scale,
                 .kernel_mode_denied = actual.names_a_level() && !event.modifiers.names_a_level()});
}

/// Whether the group is `slots` leading PERF_METRICS events. Alone, `slots` is an ordinary event.
inline bool has_topdown(const events::Group& group) {
  const auto is_share = [](const auto& one) {
    return events::host_perf_metrics_field(one.encoding).has_value();
  };
  return std::ranges::any_of(group.members, is_share) &&
         (group.members.front().encoding.config & 0xffff) == events::slots_config;
}

struct OpenEvent : CountedEvent {
  std::vector<std::size_t> counters;  ///< Sorted by CounterInfo::place.
  bool refused = false;               ///< The kernel turned down at least one of its counters.
};

/// One perf_event: an event on one thread and one PMU.
struct CounterInfo {
  events::Encoding encoding;
  pid_t thread = 0;
  std::size_t place = 0;   ///< The CPU that it is tied to, or else the index of its core PMU.
  std::size_t leader = 0;  ///< The counters of a group are adjacent, the leader first.
  ReadFormat format;
};

struct Layout {
  std::vector<OpenEvent> events;
  std::vector<CounterInfo> counters;
  /// The number of CPUs that one counter can run on at once. Inherited counters run on several.
  std::size_t cpus_covered = 1;

  [[nodiscard]] std::vector<CountedEvent> counted_events() const {
    return {events.begin(), events.end()};
  }

  /// An event's usage, given a function from a counter's index to its usage.
  template <class UsageOfCounter>
  [[nodiscard]] Usage total(std::size_t event, const UsageOfCounter& usage_of,
                            std::optional<pid_t> only_thread = {}) const {
    const std::vector<std::size_t>& parts = events[event].counters;
    if (parts.size() == 1 && !only_thread) return usage_of(parts.front());
    PlacesMerger merger;
    Usage in_place;
    std::size_t place = 0;
    for (const std::size_t counter : parts) {
      const CounterInfo& info = counters[counter];
      if (only_thread && info.thread != *only_thread) continue;
      if (std::exchange(place, info.place) != info.place) merger.add(std::exchange(in_place, {}));
      in_place += usage_of(counter);
    }
    merger.add(in_place);
    return merger.merged();
  }

  [[nodiscard]] Count count(std::size_t event, const Usage& usage, std::uint64_t bias = 0) const {
    return {events[event].label, conclude(usage, bias, events[event].traits)};
  }
};

}  // namespace perftally::perf_event
