// One event's count over several CPUs and cgroups.
#pragma once

#include "engines/counted_event.hpp"

namespace perftally::tool {

/// The reason for a count of CPUs or cgroups over no time at all. `merge` looks for it in files.
constexpr const char* counting_was_off = "not counted: counting was off";

/// What one event did on one CPU for one cgroup, over some sweeps.
struct Account {
  Usage usage;                ///< Of the sound readings.
  Fault fault = Fault::none;  ///< Of those that were left out.
  bool belongs = false;       ///< The event is counted on that CPU.
  bool late = false;          ///< Counting began some time after the CPU or the cgroup came.

  void add(const std::optional<Usage>& more);
};

/// Each part is scaled by its own times and then added, so that any split sums to the whole.
class CountSum {
 public:
  /// `event` must outlive the sum.
  explicit CountSum(const CountedEvent& event) : event_(&event) {}

  void add(const Account& part);

  /// How many of the parts the event belongs to.
  [[nodiscard]] std::size_t parts() const { return parts_; }
  /// With `idle_is_zero`, it is 0 and not unavailable if nothing ran and nothing went wrong.
  [[nodiscard]] Measurement measurement(bool idle_is_zero) const;

 private:
  const CountedEvent* event_;
  Measurement sum_{.status = Status::counted};
  std::size_t parts_ = 0;
  std::uint64_t guessed_ns_ = 0;  ///< Time that was estimated from less than one turn.
  bool counted_ = false;
  bool overflowed_ = false;
  std::string missed_;  ///< Why some part has no count.
};

}  // namespace perftally::tool
