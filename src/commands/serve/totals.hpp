// Adds a meter's sweeps up to totals that never go down.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "engines/cpu_meter.hpp"

namespace perftally::tool {

/// The cycles of 256 CPUs fill 64 bits within a year.
__extension__ using Total = unsigned __int128;

/// One event in one place.
class Series {
 public:
  Total value = 0;  ///< The sum of the intervals' estimates, each scaled by its own times.
  Total raw = 0;
  Total enabled_ns = 0;
  Total running_ns = 0;
  bool exists = false;  ///< Whether the event belongs in this place.

  /// False while `value` would pass for a count of nothing: the event has yet to get a counter,
  /// or has lacked one, or sound readings, for over a second.
  [[nodiscard]] bool value_is_current() const;

  /// Adds one CPU's part of an interval. Gives the flags of its estimate, or why it was dropped.
  Result<Flags> add(const Usage& usage, const EventTraits& traits);
  /// `is_last`: the place has ended.
  void end_interval(std::uint64_t length_ns, bool is_last);

 private:
  /// Time without a counter. It is estimated at the rate of the next interval that has one, or at
  /// the mean so far when the place stops running, since there may then be no such interval.
  std::uint64_t owed_ns_ = 0;
  std::uint64_t faulty_ns_ = 0;  ///< How long every interval has had a fault.
  bool has_estimate_ = false;
  // Of the interval that is being added.
  std::uint64_t interval_raw_ = 0;
  std::uint64_t interval_running_ns_ = 0;
  bool interval_is_faulty_ = false;
  bool interval_is_idle_ = true;
};

struct ExportedEvent {
  std::size_t index = 0;  ///< In the meter's events.
  std::shared_ptr<const EventLabel> label;
  EventTraits traits;     ///< With the flags of all its estimates so far.
  bool unproven = false;  ///< The PMU may lack it, and it has not yet counted anywhere.
  std::uint64_t dropped_readings = 0;
  std::string why_dropped;  ///< Of the last one.
};

/// One cgroup, or the whole machine, on one CPU or on all.
struct PlaceTotals {
  std::vector<Series> series;    ///< One for each exported event.
  std::uint64_t seen_ns = 0;     ///< The end of the last interval that had it.
  std::uint64_t live_sweep = 0;  ///< The last sweep after which it went on.
  bool scraped = false;          ///< Since it last changed.
  bool is_partial = false;       ///< It was there for a time in which nothing counted it.
};

struct TotalsOptions {
  bool sum_cpus = false;
  /// How long a place that has ended stays, so that every scraper gets its final counts.
  std::chrono::seconds linger{30};
  /// How many ended places may stay, beyond one for each live place.
  std::size_t most_ended = 1024;
};

class Totals {
 public:
  static constexpr int all_cpus = -1;
  /// By cgroup, which is empty for the whole machine, and then by CPU.
  using Places = std::map<std::string, std::map<int, PlaceTotals>>;

  /// Of events with one name, the first is exported. Fails if they are different events.
  static Result<Totals> of(const std::vector<CountedEvent>& events, const TotalsOptions& options);

  void add(const Sweep& sweep);
  /// Says that someone has been given the totals as they are now.
  void mark_scraped();

  [[nodiscard]] const std::vector<ExportedEvent>& events() const { return events_; }
  [[nodiscard]] const Places& places() const { return places_; }
  /// How many ended places had to go before anyone was given their final counts.
  [[nodiscard]] std::uint64_t lost_places() const { return lost_places_; }

 private:
  explicit Totals(const TotalsOptions& options) : options_(options) {}

  void add(const Slice& slice, PlaceTotals& place);
  PlaceTotals& mark_seen(const Slice& slice, std::map<int, PlaceTotals>& cpus);
  void drop_ended_places();

  TotalsOptions options_;
  std::vector<ExportedEvent> events_;
  Places places_;
  std::uint64_t sweeps_ = 0;
  std::uint64_t now_ns_ = 0;
  std::uint64_t lost_places_ = 0;
};

}  // namespace perftally::tool
