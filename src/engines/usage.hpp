// From two readings of a counter to a Measurement: the checks on its times, and the scaling.
#pragma once

#include <cstdint>

#include <string>

#include "base/count.hpp"

namespace perftally {

/// Why readings cannot be trusted.
enum class Fault : std::uint8_t {
  none,
  read_failed,
  evicted,  ///< The kernel could not place a pinned event; it then reads as 0 bytes.
  went_backwards,
  running_exceeds_enabled,
  enabled_exceeds_elapsed,
  left_cpu,    ///< The direct engine's thread may no longer run where its counters are.
  not_opened,  ///< On one CPU or in one cgroup, while it counts in others.
  too_fast,
  dropped,   ///< The bpf engine could not book a slice.
  no_times,  ///< It took turns, on a kernel that gives BPF programs no times to scale it by.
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
  Flags flags;  ///< Doubts about this span.

  /// Adds the usage of another thread, or of another span.
  Usage& operator+=(const Usage& other);
};

/// What is known of an event before it counts.
struct EventTraits {
  std::string unavailable;  ///< Why it could not be opened.
  Flags flags;
  /// False when some type of core lacks the event: time spent there must not be scaled up.
  bool scalable = true;
  /// More than it can count in a nanosecond of running time. 0: there is no telling.
  std::uint64_t limit_per_ns = 0;
  bool doubts_zero = false;  ///< The PMU may not really have it, so 0 says nothing.
};

inline constexpr const char* doubtful_zero =
    "it read 0, and has never been seen to count here: a hypervisor may filter it, or the PMU "
    "lack it";

/// The kernel times events by the scheduler's clock, which NTP does not slew and which may tick
/// in jiffies of up to 10 ms.
constexpr std::uint64_t with_clock_tolerance(std::uint64_t nanoseconds) {
  return nanoseconds + nanoseconds / 100 + 10'000'000;
}

/// `usage` if it is possible, and else only its fault. `cpu_time_ns` is the elapsed time,
/// multiplied by the CPUs that the counter covers.
Usage checked(const Usage& usage, std::uint64_t cpu_time_ns, const EventTraits& traits = {});

/// The checked difference. Totals that wrap at 2^64 lose nothing.
Usage usage_between(const Reading& begin, const Reading& end, std::uint64_t cpu_time_ns,
                    const EventTraits& traits = {});

/// One event's usage, put together from parts that each count only while the target is in one
/// place: on one type of core, or on one CPU. Time spent in another place is not time missed.
class PlacesMerger {
 public:
  void add(const Usage& part);
  [[nodiscard]] Usage merged() const;

 private:
  Usage sum_;
  std::size_t parts_ = 0;
  std::uint64_t shortest_ns_ = 0;
  std::uint64_t longest_ns_ = 0;
};

/// When counters take turns, the kernel's clock for a turn and the counting start and stop some
/// microseconds apart: up to 10 in the lab. An estimate from a shorter turn multiplies that error.
constexpr std::uint64_t shortest_turn_ns = 100'000;

/// Checks the usage again, and scales it. A count is not scaled up from less than `least_ns` to
/// more than that, if the factor is over two.
Measurement conclude(const Usage& usage, std::uint64_t bias, const EventTraits& traits,
                     std::uint64_t least_ns = shortest_turn_ns);

}  // namespace perftally
