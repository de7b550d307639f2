// Turns two readings of a counter into a Measurement: checks the kernel's times, and scales the
// count up if the counter was multiplexed.
#pragma once

#include <cstdint>

#include <string>

#include "base/count.hpp"

namespace perftally {

/// Why readings cannot be trusted.
enum class Fault : std::uint8_t {
  none,
  read_failed,
  evicted,  ///< A pinned event got no counter, so read(2) returns 0 bytes.
  went_backwards,
  running_exceeds_enabled,
  enabled_exceeds_elapsed,
  left_cpu,    ///< The direct engine's thread may no longer run where its counters are.
  not_opened,  ///< The event opened on other CPUs or cgroups, but not on this one.
  too_fast,
  dropped,   ///< The BPF program had no room to record some work.
  no_times,  ///< Multiplexed, on a kernel that gives BPF programs no times to scale by.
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
  Flags flags;  ///< What is wrong with this span's count.

  /// Adds the usage of another thread, or of another span.
  Usage& operator+=(const Usage& other);
};

/// What is known of an event before it counts.
struct EventTraits {
  std::string unavailable;  ///< Why the event could not be opened.
  Flags flags;
  /// False when some type of core lacks the event: time spent there must not be scaled up.
  bool scalable = true;
  /// An upper bound on the count for each nanosecond of running time. 0 if none is known.
  std::uint64_t limit_per_ns = 0;
  bool doubts_zero = false;  ///< The PMU may lack the event, so a count of 0 is not trustworthy.
};

inline constexpr const char* doubtful_zero =
    "it read 0, and has never been seen to count here: a hypervisor may filter it, or the PMU "
    "lack it";

/// The kernel times events by the scheduler's clock, which NTP does not slew and which may tick
/// in jiffies of up to 10 ms.
constexpr std::uint64_t with_clock_tolerance(std::uint64_t nanoseconds) {
  return nanoseconds + nanoseconds / 100 + 10'000'000;
}

/// Returns `usage` if its numbers are possible, and otherwise only a fault. `cpu_time_ns` is the
/// elapsed time, multiplied by the CPUs that the counter covers.
Usage checked(const Usage& usage, std::uint64_t cpu_time_ns, const EventTraits& traits = {});

/// The difference of two readings, checked. Totals may wrap at 2^64.
Usage usage_between(const Reading& begin, const Reading& end, std::uint64_t cpu_time_ns,
                    const EventTraits& traits = {});

/// Merges counters of one event that each run only while the target is on one CPU or one type of
/// core. The time that the target spends elsewhere must not be mistaken for multiplexing.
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

/// Under multiplexing, a counter's real start and stop differ from the times that the kernel
/// records by some microseconds: up to 10 in the emulated lab. Scaling up from a running time
/// shorter than this constant would multiply that error.
constexpr std::uint64_t shortest_turn_ns = 100'000;

/// Checks the usage again, removes the bias and scales the count. The result is unavailable if the
/// counter ran for under `least_ns` and for under half of the time.
Measurement conclude(const Usage& usage, std::uint64_t bias, const EventTraits& traits,
                     std::uint64_t least_ns = shortest_turn_ns);

}  // namespace perftally
