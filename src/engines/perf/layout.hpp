// Which kernel counters stand for which event. Holds no descriptor, so results can outlive those.
#pragma once

#include <sys/types.h>

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "engines/perf/attributes.hpp"
#include "engines/perf/scaling.hpp"
#include "events/event.hpp"

namespace perftally::perf {

inline std::shared_ptr<const EventLabel> label_of(const events::Event& event,
                                                  const events::Modifiers& actual) {
  return std::make_shared<const EventLabel>(EventLabel{.event = event.name,
                                                       .counted_as = event.counted_as(actual),
                                                       .unit = event.unit,
                                                       .scale = event.scale});
}

struct OpenEvent {
  std::shared_ptr<const EventLabel> label;
  EventTraits traits;
  events::Event event;  ///< With the modifiers that it was opened with.
  bool denied = false;  ///< It is unavailable for want of rights.
  std::vector<std::size_t> counters;
};

/// One perf_event: an event on one thread and one PMU.
struct CounterInfo {
  events::Encoding encoding;
  pid_t thread = 0;
  std::size_t core_type = 0;  ///< An index into Machine::core_pmus; 0 for other PMUs.
  std::size_t leader = 0;     ///< The counters of a group are adjacent, the leader first.
  ReadFormat format;
};

struct Layout {
  std::vector<OpenEvent> events;
  std::vector<CounterInfo> counters;
  /// On how many CPUs one counter can run at a time: more than one when it is inherited.
  std::size_t cpus_covered = 1;

  /// An event's usage, given a function from a counter's index to its usage.
  template <class UsageOfCounter>
  [[nodiscard]] Usage total(std::size_t event, const UsageOfCounter& usage_of,
                            std::optional<pid_t> only_thread = {}) const {
    std::array<Usage, max_core_types> by_type{};
    std::array<bool, max_core_types> present{};
    for (const std::size_t counter : events[event].counters) {
      const CounterInfo& info = counters[counter];
      if (only_thread && info.thread != *only_thread) continue;
      by_type[info.core_type] += usage_of(counter);
      present[info.core_type] = true;
    }
    std::size_t types = 0;
    for (std::size_t type = 0; type < max_core_types; ++type) {
      if (present[type]) by_type[types++] = by_type[type];
    }
    return merge_core_types({by_type.data(), types});
  }

  [[nodiscard]] Count count(std::size_t event, const Usage& usage, std::uint64_t bias = 0) const {
    return {events[event].label, conclude(usage, bias, events[event].traits)};
  }

  static constexpr std::size_t max_core_types = 6;
};

}  // namespace perftally::perf
