// Divides events into perf_event groups that fit the hardware counters. The kernel counts all
// events of a group at the same time, and multiplexes between groups. Nothing here opens a counter.
#pragma once

#include <string>
#include <vector>

#include "events/event.hpp"

namespace perftally::events {

/// One encoding of an event, as a member of a group.
struct Member {
  std::size_t event = 0;  ///< An index into Plan::events.
  Encoding encoding;
  /// Adjacent members with the same number stay together if the group is split later.
  std::size_t subgroup = 0;

  [[nodiscard]] bool is_core() const { return encoding.is_core(); }
};

/// Events that the kernel schedules together. The first member is the group leader.
struct Group {
  std::string pmu;
  std::vector<Member> members;
};

struct Plan {
  std::vector<Event> events;  ///< In the order requested. Unavailable events are in no group.
  std::vector<Group> groups;
  std::vector<std::string> notes;  ///< For the user: that a group was split, for example.
};

/// The indices of events that should share a group, such as the inputs of one metric.
using GroupingHint = std::vector<std::size_t>;

/// Packs events into groups that fit the machine's free counters. Hints are applied in order,
/// `optional_hints` first. A required hint that cannot be met adds a note to the plan.
Plan plan_groups(std::vector<Event> events, const Machine& machine,
                 const std::vector<GroupingHint>& required_hints = {},
                 const std::vector<GroupingHint>& optional_hints = {});

}  // namespace perftally::events
