// Adds up one event's count over several CPUs and cgroups.
#pragma once

#include <perftally/measurement_sum.hpp>

#include "base/count.hpp"
#include "engines/counted_event.hpp"

namespace perftally::tool {

/// What one event did on one CPU for one cgroup, over some sweeps.
struct CpuUsage {
  Usage usage;                ///< The sum of the readings without a fault.
  Fault fault = Fault::none;  ///< Why some readings were left out.
  bool belongs = false;       ///< The event is counted on that CPU.
  bool late = false;          ///< Counting began a while after the CPU or cgroup appeared.

  void add(const std::optional<Usage>& more);
};

/// Scales each part by its own times before adding it, so that any split sums to the same total.
class CountSum {
 public:
  /// `event` must outlive the sum.
  explicit CountSum(const CountedEvent& event) : event_(&event) {}

  void add(const CpuUsage& part);

  /// The number of added parts whose CPU counts the event.
  [[nodiscard]] std::size_t parts() const { return parts_; }
  /// With `idle_is_zero`, the result is 0, not unavailable, if nothing ran and nothing went wrong.
  [[nodiscard]] Measurement measurement(bool idle_is_zero) const;

 private:
  const CountedEvent* event_;
  MeasurementSum sum_;
  std::uint64_t enabled_ns_ = 0;  ///< Includes the parts that never got a counter.
  std::size_t parts_ = 0;
  std::uint64_t guessed_ns_ = 0;  ///< Time extrapolated from under one multiplexing interval.
  std::string missed_;            ///< Why some part has no count.
};

}  // namespace perftally::tool
