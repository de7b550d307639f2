// A list of events that the direct engine counts on one CPU, whatever task runs there.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engines/counted_event.hpp"
#include "engines/direct/access.hpp"
#include "engines/direct/event_config.hpp"

namespace perftally::direct {

/// The most that any counter rises in a nanosecond. An event that sums a queue's length can add
/// over a hundred in a cycle.
constexpr std::uint64_t fastest_per_ns = 1024;

struct OpenEvent {
  events::Event event;
  std::shared_ptr<const EventLabel> label;
  bool not_hardware = false;  ///< The core has no such event, so it gets no register.
  /// The event's index in Session::counters(). Empty if the event is unavailable.
  std::optional<std::size_t> place;
  std::string unavailable;
  Flags flags;
  /// The event has not been seen to count in this VM, so a count of 0 is not trustworthy.
  bool unproven = false;
};

class Session {
 public:
  /// Fails where the engine cannot work at all. An event that cannot be counted, or for which no
  /// counter is left, is unavailable: counters are never multiplexed.
  static Result<Session> open(std::span<const events::Event> events, const std::string& event_dir,
                              std::unique_ptr<PmuAccess> access);

  [[nodiscard]] const std::vector<OpenEvent>& events() const { return events_; }
  /// The same events, in the terms that all engines share.
  [[nodiscard]] std::vector<CountedEvent> counted_events() const;

  /// The numbers of the hardware counters in use, each once.
  [[nodiscard]] const std::vector<unsigned>& counters() const { return counters_; }
  [[nodiscard]] std::uint64_t mask(std::size_t place) const {
    return pmu_mask(&access_->layout(), counters_[place]);
  }
  /// The shortest time in which a counter can wrap. Over a longer time between two reads, a wrap or
  /// someone's write could go unseen.
  [[nodiscard]] std::uint64_t lap_ns(std::size_t place) const {
    return mask(place) / fastest_per_ns;
  }
  /// Bit N is set if someone else has reprogrammed counters()[N], or an SMT sibling leaks into it.
  [[nodiscard]] std::uint64_t reprogrammed() const;
  [[nodiscard]] PmuAccess& access() const { return *access_; }

 private:
  Session() = default;
  Result<void> claim();

  std::unique_ptr<PmuAccess> access_;
  std::vector<OpenEvent> events_;
  std::vector<unsigned> counters_;
};

}  // namespace perftally::direct
