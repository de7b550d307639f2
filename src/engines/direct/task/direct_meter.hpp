// The direct engine's counters run all the time. This keeps what they counted while counting was
// on, across their wraps, and cuts that into intervals.
#pragma once

#include <set>
#include <vector>

#include "engines/direct/session.hpp"
#include "engines/direct/task/presence.hpp"

namespace perftally::tool {

class DirectMeter {
 public:
  struct Span {
    std::vector<Measurement> places;  ///< One for each of the session's counters.
    std::uint64_t counting_ns = 0;
  };

  /// Both must outlive it. Counting starts off.
  DirectMeter(const direct::Session& session, const Child& child);

  void set_counting(bool on);
  void read();
  /// The time by which to read again, so that no counter can go round.
  [[nodiscard]] std::uint64_t read_by() const;

  /// Since the last call.
  Span interval() { return std::exchange(interval_, empty_span()); }
  [[nodiscard]] const Span& whole() const { return whole_; }
  [[nodiscard]] const std::set<Disturbance>& disturbances() const { return disturbances_; }

 private:
  struct Reading {
    std::uint64_t before_ns = 0;
    std::vector<Result<std::uint64_t>> counts;
    std::uint64_t after_ns = 0;
  };

  [[nodiscard]] Span empty_span() const;
  [[nodiscard]] Reading read_counters() const;
  [[nodiscard]] Presence presence() const;
  [[nodiscard]] Measurement since_last(const Reading& now, std::size_t place, bool reprogrammed);
  Flags report(std::optional<Disturbance> disturbance);

  const direct::Session& session_;
  const Child& child_;
  bool counting_ = false;
  Reading last_;
  Presence last_presence_;
  Span interval_;
  Span whole_;
  std::set<Disturbance> disturbances_;
};

}  // namespace perftally::tool
