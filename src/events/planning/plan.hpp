// Decides which events share a group. Pure: nothing here opens a counter.
#pragma once

#include <string>
#include <vector>

#include "events/event.hpp"
#include "events/machine/machine.hpp"

namespace perftally::events {

struct Member {
  std::size_t event = 0;  ///< An index into Plan::events.
  Encoding encoding;
  /// Members that should stay together if the group has to be split are adjacent and share this.
  std::size_t bundle = 0;
};

/// Events that the kernel schedules as one. The first member leads.
struct Group {
  std::string pmu;
  std::vector<Member> members;
};

struct Plan {
  std::vector<Event> events;  ///< In the order asked for. Unavailable ones are in no group.
  std::vector<Group> groups;
  std::vector<std::string> notes;  ///< What the user should know, such as a group that was split.
};

/// Indices of events that should count at the same time: the inputs of one ratio.
using GroupingHint = std::vector<std::size_t>;

/// Packs events into groups that fit the machine's free counters. Earlier affinities win.
/// `wishes` are affinities that come before those, and whose failure is not worth a note.
Plan plan_groups(std::vector<Event> events, const Machine& machine,
                 const std::vector<GroupingHint>& affinities = {},
                 const std::vector<GroupingHint>& wishes = {});

}  // namespace perftally::events
