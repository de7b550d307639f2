// The event names that libpfc's event strings may use. They come from libpfm4.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace perftally::libpfc {

/// The bits of an event-select value that say which event and unit mask it is.
constexpr std::uint64_t event_bits = 0xf'0000'00ff;
constexpr std::uint64_t identity_bits = event_bits | 0xff00;

struct NamedEvent {
  std::string event;  ///< In lower case, as is the unit mask.
  std::string umask;  ///< Empty for an event that has none.
  /// The event-select value without modes or the enable bit. Some unit masks add a threshold or
  /// edge.
  std::uint64_t config = 0;
  std::string description;

  [[nodiscard]] std::string name() const { return event + '.' + (umask.empty() ? "0" : umask); }
};

/// The events of a libpfm PMU that need only the event-select register. Empty for an unknown PMU.
/// The result is valid until the process ends.
const std::vector<NamedEvent>& events_of(const std::string& libpfm_pmu);

}  // namespace perftally::libpfc
