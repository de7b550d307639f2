// An event as an engine has opened it, in terms that every engine shares.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engines/usage.hpp"
#include "events/event.hpp"

namespace perftally {

struct CountedEvent {
  std::shared_ptr<const EventLabel> label;
  EventTraits traits;
  events::Event event;  ///< With the modifiers that it was opened with, such as an added :u.
  bool denied = false;  ///< It is unavailable because the user lacks the right to count it.
};

/// The events as they were opened. Metrics are bound to these, not to the events as requested.
inline std::vector<events::Event> as_opened(std::span<const CountedEvent> counted) {
  std::vector<events::Event> all;
  all.reserve(counted.size());
  for (const CountedEvent& one : counted) all.push_back(one.event);
  return all;
}

}  // namespace perftally
