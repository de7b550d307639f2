// Counts made by hand.
#pragma once

#include "base/count.hpp"

namespace perftally::testing {

inline Count count_of(const std::string& event, Measurement measurement) {
  const bool clock = event == "task-clock";
  return {std::make_shared<const EventLabel>(
              EventLabel{event, event, clock ? "msec" : "", clock ? 1e-6 : 1}),
          std::move(measurement)};
}

inline Count counted(const std::string& event, std::uint64_t value, Flags flags = {}) {
  return count_of(event, {Status::counted, flags, value, value, 0, 1000, 1000});
}

inline Count scaled(const std::string& event, std::uint64_t value) {
  return count_of(event, {Status::scaled, {}, value, value / 2, 0, 1000, 500});
}

inline Count missing(const std::string& event,
                     const std::string& reason = "unsupported on this CPU") {
  return count_of(event, unavailable(reason));
}

}  // namespace perftally::testing
