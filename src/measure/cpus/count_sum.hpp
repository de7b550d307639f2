// Adds up one event's count over several CPUs and cgroups.
#pragma once

#include "base/measurement_sum.hpp"
#include "engines/counted_event.hpp"

namespace perftally::tool {

/// What one event did on one CPU for one cgroup, over some sweeps.
struct CpuUsage {
  Usage usage;                ///< The sum of the readings without a fault.
  Fault fault = Fault::none;  ///< Why some readings were left out.
  bool belongs = false;       ///< The event is counted on that CPU.
  bool late = false;          ///< Counting began some time after the CPU or the cgroup came.

  void add(const std::optional<Usage>& more);
};

/// Each part is scaled by its own times and then added, so that any split sums to the whole.
class CountSum {
 public:
  /// `event` must outlive the sum.
  explicit CountSum(const CountedEvent& event) : event_(&event) {}

  void add(const CpuUsage& part);

  /// How many of the parts the event belongs to.
  [[nodiscard]] std::size_t parts() const { return parts_; }
  /// With `idle_is_zero`, it is 0 and not unavailable if nothing ran and nothing went wrong.
  [[nodiscard]] Measurement measurement(bool idle_is_zero) const;

 private:
  const CountedEvent* event_;
  MeasurementSum sum_;
  std::uint64_t enabled_ns_ = 0;  ///< Also of the parts that never ran.
  std::size_t parts_ = 0;
  std::uint64_t guessed_ns_ = 0;  ///< Time that was scaled up from under one multiplexing interval.
  std::string missed_;            ///< Why some part has no count.
};

}  // namespace perftally::tool
