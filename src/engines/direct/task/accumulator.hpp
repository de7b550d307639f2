// The direct engine's counters run all the time. This adds up what they counted while counting was
// on, for each interval and for the whole run, and allows for their wrapping.
#pragma once

#include <perftally/measurement_sum.hpp>
#include <set>
#include <vector>

#include "base/count.hpp"
#include "engines/direct/session.hpp"
#include "engines/direct/task/disturbance.hpp"

namespace perftally::direct {

class Accumulator {
 public:
  struct Period {
    std::vector<MeasurementSum> places;  ///< One for each of the session's counters.
    std::uint64_t counting_ns = 0;
  };

  /// `session` and `child` must outlive the accumulator. Counting is off at first.
  Accumulator(const Session& session, const tool::Child& child);

  void set_counting(bool on);
  void read();
  /// The time by which to read again, so that no counter can wrap unseen.
  [[nodiscard]] std::uint64_t read_by() const;

  /// What was counted since the last call.
  Period interval() { return std::exchange(interval_, empty_span()); }
  [[nodiscard]] const Period& whole() const { return whole_; }
  [[nodiscard]] const std::set<Disturbance>& disturbances() const { return disturbances_; }

 private:
  struct RawReading {
    std::uint64_t before_ns = 0;
    std::vector<Result<std::uint64_t>> counts;
    std::uint64_t after_ns = 0;
  };

  [[nodiscard]] Period empty_span() const;
  [[nodiscard]] RawReading read_counters() const;
  [[nodiscard]] SchedulerState scheduler_state() const;
  [[nodiscard]] Measurement since_last(const RawReading& now, std::size_t place, bool reprogrammed);
  Flags report(std::optional<Disturbance> disturbance);

  const Session& session_;
  const tool::Child& child_;
  bool counting_ = false;
  RawReading last_;
  SchedulerState last_scheduler_state_;
  Period interval_;
  Period whole_;
  std::set<Disturbance> disturbances_;
};

}  // namespace perftally::direct
