// Turns the record of a region into counts, whichever engines wrote it.
#pragma once

#include "engines/region_counter.hpp"

namespace perftally::counting {

/// Holds no counter open, so a result that keeps a copy of this can outlive its RegionMeter.
struct RecordInterpreter {
  /// Which engine counts an event.
  struct EventOrigin {
    std::shared_ptr<const RegionDecoder> decoder;  ///< Null if no engine counts the event.
    std::size_t index = 0;                         ///< Its index in that engine's events.
    Flags flags;                                   ///< Added to every count of the event.
  };

  std::vector<CountedEvent> events;  ///< In the order that was asked for.
  std::vector<EventOrigin> origins;  ///< One for each event.
  TickRate clock;

  [[nodiscard]] RegionUsage usage(std::size_t event, const RecordView& record) const {
    const EventOrigin& origin = origins[event];
    RegionUsage result =
        origin.decoder ? origin.decoder->usage(origin.index, record) : RegionUsage{};
    if (result.usage.running_ns != 0)
      result.flags |= Flags{origin.flags.bits() | record.header().flags};
    return result;
  }
};

/// A private bit among the Flags: the user's code was compiled without optimisation, so a few extra
/// instructions lay between the edges. conclude() turns it into `perturbed` if they could matter.
inline constexpr Flags unoptimised_edges{1U << 31};

/// Removes the bias, scales the count, and decides its status.
Measurement conclude(const RegionUsage& total, const EventTraits& traits, const EventLabel& label);

/// Describes `events` as not opened, and gives each the `reason`.
std::vector<CountedEvent> unavailable_events(std::span<const events::Event> events,
                                             const std::string& reason);

}  // namespace perftally::counting
