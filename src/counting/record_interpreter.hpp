// Turns the record of a region into counts, whichever engines wrote it.
#pragma once

#include "engines/region_counter.hpp"

namespace perftally::counting {

/// Holds no counter open, so results can outlive their RegionMeter with a copy of this.
struct RecordInterpreter {
  /// Which engine counts an event.
  struct EventOrigin {
    std::shared_ptr<const RegionDecoder> decoder;  ///< Null if no engine does.
    std::size_t index = 0;                         ///< Among that engine's events.
    Flags flags;                                   ///< Added to every count of the event.
  };

  std::vector<CountedEvent> events;  ///< In the order that was asked for.
  std::vector<EventOrigin> origins;  ///< For each event.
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

/// Describes events that were not opened, for `reason`.
std::vector<CountedEvent> unavailable_events(std::span<const events::Event> events,
                                             const std::string& reason);

}  // namespace perftally::counting
