// From two readings of a counter to a Measurement: the checks on its times, and the scaling.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/count.hpp"

namespace perftally::perf {

/// Why readings cannot be trusted.
enum class Fault : std::uint8_t {
  none,
  read_failed,
  evicted,  ///< The kernel could not place a pinned event; it then reads as 0 bytes.
  went_backwards,
  running_exceeds_enabled,
  enabled_exceeds_elapsed,
};

/// A counter's totals at one moment.
struct Reading {
  std::uint64_t value = 0;
  std::uint64_t enabled_ns = 0;
  std::uint64_t running_ns = 0;
  Fault fault = Fault::none;
};

/// What was counted over a span of time.
struct Usage {
  std::uint64_t raw = 0;
  std::uint64_t enabled_ns = 0;
  std::uint64_t running_ns = 0;
  Fault fault = Fault::none;

  /// Adds the usage of another thread, or of another span.
  Usage& operator+=(const Usage& other);
};

/// What is known of an event before it counts.
struct EventTraits {
  std::string unavailable;  ///< Why it could not be opened.
  Flags flags;
  /// False when some type of core lacks the event: time spent there must not be scaled up.
  bool scalable = true;
};

/// `cpu_time_ns` is the elapsed time, multiplied by the CPUs that the counter covers.
Usage usage_between(const Reading& begin, const Reading& end, std::uint64_t cpu_time_ns);

/// One event's usage over all types of core. Each counts only while the target runs on it.
Usage merge_core_types(std::span<const Usage> by_core_type);

Measurement conclude(const Usage& usage, std::uint64_t bias, const EventTraits& traits);

}  // namespace perftally::perf
