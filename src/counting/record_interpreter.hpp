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

  /// The shortcut for usage(). Its flags include those of the event's origin.
  [[nodiscard]] PlainDecoder plain(std::size_t event) const;
  /// RegionDecoder::edge_words() of all engines.
  [[nodiscard]] std::vector<ReadOffsets> edge_words() const;
};

/// What conclude() makes of an event in a plain region, worked out when the counters are opened.
class alignas(64) PlainEvent {
 public:
  PlainEvent(const RecordInterpreter& interpreter, std::size_t event);

  /// The result has no time if the region is not plain.
  [[nodiscard]] PlainUsage usage(const std::uint64_t* record) const {
    const PlainUsage usage = decoder_(record);
    return usage.raw >= least_raw_ ? usage : PlainUsage{};
  }

  [[nodiscard]] Count count(const PlainUsage& usage, RegionStyle style) const {
    const std::uint64_t bias = decoder_.bias[static_cast<std::size_t>(style)];
    // The label is never freed, so the pointer need not own it. That saves two atomic operations.
    return {std::shared_ptr<const EventLabel>{std::shared_ptr<void>{}, label_},
            {.status = status_,
             .flags = flags_,
             .value = usage.raw - std::min(bias, usage.raw),
             .raw = usage.raw,
             .bias = bias,
             .enabled_ns = usage.time_ns,
             .running_ns = usage.time_ns}};
  }

 private:
  PlainDecoder decoder_;
  const EventLabel* label_ = nullptr;
  Status status_ = Status::counted;
  Flags flags_;
  std::uint64_t least_raw_ = 0;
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
