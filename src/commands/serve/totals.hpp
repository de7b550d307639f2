// Accumulates periodic readings of the counters into totals that never decrease, as Prometheus
// requires. A "target" is a cgroup or the whole machine, on one CPU or on all CPUs.
#pragma once

#include <chrono>
#include <map>
#include <perftally/measurement_sum.hpp>
#include <string>
#include <vector>

#include "engines/cpu_meter.hpp"

namespace perftally::tool {

/// 128 bits, because the cycles of 256 CPUs would overflow 64 bits within a year.
using Total = MeasurementSum::Wide;

/// The totals of one event on one target.
class Series {
 public:
  MeasurementSum
      sum;  ///< Its value adds up the intervals' estimates, each scaled by its own times.
  bool exists = false;  ///< Whether the event is counted on this target.

  /// False if the value would wrongly suggest that nothing happened: the event has never been
  /// scheduled on a counter, or has been unscheduled or without a valid reading for over a second.
  [[nodiscard]] bool value_is_current() const;

  /// Adds one CPU's reading for an interval. Returns the estimate's flags, or why it was dropped.
  Result<Flags> add(const Usage& usage, const EventTraits& traits);
  /// Closes an interval after its readings are added. `is_last` means that the target has ended.
  void end_interval(std::uint64_t length_ns, bool is_last);

 private:
  /// Enabled time for which the event had no counter, and which the value does not cover yet. It is
  /// estimated at the rate of the next interval that has a counter; or at the mean rate so far if
  /// the target stops running, since there may then be no such interval.
  std::uint64_t unestimated_ns_ = 0;
  std::uint64_t faulty_ns_ = 0;  ///< How long readings have been invalid without a break.
  bool has_estimate_ = false;
  // These describe the interval that is being added.
  std::uint64_t interval_raw_ = 0;
  std::uint64_t interval_running_ns_ = 0;
  bool interval_is_faulty_ = false;
  bool interval_is_idle_ = true;
};

struct ExportedEvent {
  std::size_t index = 0;  ///< The event's position in CpuMeter::events().
  std::shared_ptr<const EventLabel> label;
  EventTraits traits;     ///< Its flags include those of all estimates so far.
  bool unproven = false;  ///< The PMU may lack the event, and its count has been 0 so far.
  std::uint64_t dropped_readings = 0;
  std::string why_dropped;  ///< Why the last such reading was dropped.
};

/// The totals of one target.
struct TargetTotals {
  std::vector<Series> series;    ///< One for each exported event.
  std::uint64_t seen_ns = 0;     ///< The end of the last interval with a reading.
  std::uint64_t live_sweep = 0;  ///< The last sweep that found the target still alive.
  bool scraped = false;          ///< Whether its latest totals have been scraped.
  bool is_partial = false;       ///< The target existed for a time without being counted.
};

struct TotalsOptions {
  bool sum_cpus = false;
  /// How long an ended target is still exported, so that every scraper gets its final counts.
  std::chrono::seconds linger{30};
  /// At most this many ended targets are kept, plus one for each live target.
  std::size_t most_ended = 1024;
};

class Totals {
 public:
  static constexpr int all_cpus = -1;
  /// By cgroup, which is empty for the whole machine, and then by CPU.
  using Targets = std::map<std::string, std::map<int, TargetTotals>>;

  /// If several events share a name, exports the first; or fails if they are different events.
  static Result<Totals> of(const std::vector<CountedEvent>& events, const TotalsOptions& options);

  void add(const Sweep& sweep);
  /// Records that a client has received the current totals.
  void mark_scraped();

  [[nodiscard]] const std::vector<ExportedEvent>& events() const { return events_; }
  [[nodiscard]] const Targets& targets() const { return targets_; }
  /// How many ended targets were dropped before any client had received their final counts.
  [[nodiscard]] std::uint64_t lost_targets() const { return lost_targets_; }

 private:
  explicit Totals(const TotalsOptions& options) : options_(options) {}

  void add(const Slice& slice, TargetTotals& target);
  TargetTotals& mark_seen(const Slice& slice, std::map<int, TargetTotals>& cpus);
  void drop_ended_targets();

  TotalsOptions options_;
  std::vector<ExportedEvent> events_;
  Targets targets_;
  std::uint64_t sweeps_ = 0;
  std::uint64_t now_ns_ = 0;
  std::uint64_t lost_targets_ = 0;
};

/// The totals in Prometheus's text format, version 0.0.4.
std::string prometheus(const Totals& totals);

}  // namespace perftally::tool
