// Bounds perftally's own share of a total, to tell whether that share could decide a limit.

#include <fmt/core.h>

#include <limits>

#include "commands/compare/judging/doubts.hpp"

#include "counting/regions/table.hpp"

namespace perftally::tool {
namespace {

/// Generous upper bounds on what we add to an event's total.
struct OverheadBounds {
  double launch = 0;      ///< For the exec and the exit, which counts from rusage include.
  double first_call = 0;  ///< For the first call of a named region in a thread or process.
  double call = 0;        ///< For every call of a named region.

  [[nodiscard]] double of_calls(std::uint64_t calls) const {
    // The number of threads is unknown, so assume up to this many, each with a costly first call.
    constexpr std::uint64_t most_first_calls = 256;
    return call * static_cast<double>(calls) +
           first_call * static_cast<double>(std::min(calls, most_first_calls));
  }
};

OverheadBounds bounds_for(const RunSeries& series) {
  if (series.engine == "soft") return {.first_call = 3e6, .call = 1e4};
  for (const char* rare : {"page-faults", "minor-faults", "major-faults", "faults",
                           "context-switches", "cs", "cpu-migrations", "migrations"}) {
    const std::string& event = series.quantity.event;
    if (event.substr(0, event.find(':')) == rare)
      return {.launch = 32, .first_call = 100, .call = 0.1};
  }
  return {.launch = 5e6, .first_call = 1e7, .call = 1e5};  // Nanoseconds, or a hardware event.
}

/// The cost of a region's call depends on perftally's version and on the events that are counted.
std::pair<bool, std::set<std::string>> region_setup(const Side& side) {
  std::set<std::string> events;
  for (const RunSeries& series : side.series) {
    if (series.quantity.region) events.insert(series.quantity.event);
  }
  return {side.is_old_file(), events};
}

double percent_of(double difference, double base) {
  if (difference == 0) return 0;
  return base > 0 ? 100 * difference / base : difference * std::numeric_limits<double>::infinity();
}

}  // namespace

bool has_bounded_overhead(const Side& side, const RunSeries& total) {
  // There is no bound if a native program translates its regions, or if the number of calls is
  // unknown because regions were lost.
  const auto is_unbounded = [](const RunSeries& series) {
    return (series.engine == "soft" && !series.values.empty()) ||
           series.quantity.region == counting::RegionTable::lost_name;
  };
  if (!side.translated && std::ranges::any_of(side.series, is_unbounded)) return false;
  return total.engine == "rusage" || side.region_calls_in(total) > 0;
}

std::optional<Error> doubt_on_overhead(const CountChange& change, const Side& baseline,
                                       const Side& candidate) {
  if (change.quantity().region || !change.interval) return std::nullopt;
  const std::uint64_t calls_before = baseline.region_calls_in(change.baseline);
  const std::uint64_t calls_after = candidate.region_calls_in(change.candidate);
  const bool has_launch = change.baseline.engine == "rusage" && change.has(Flag::perturbed);
  if (!has_launch && calls_before == 0 && calls_after == 0) return std::nullopt;

  // Overhead on both sides makes a change look smaller. Overhead on only one side shifts it.
  const OverheadBounds bounds = bounds_for(change.baseline);
  const bool alike = region_setup(baseline) == region_setup(candidate);
  const double shared_calls = alike ? bounds.of_calls(std::min(calls_before, calls_after)) : 0;
  const double shared = shared_calls + (has_launch ? bounds.launch : 0);
  const double base = arithmetic_mean(change.baseline.values);
  const double limit = change.limit.value_or(0);
  if (change.gate == Gate::passed) {
    const double extra = bounds.of_calls(calls_before) - shared_calls;
    const double rise = base * change.interval->high / 100 + extra;
    if (percent_of(rise, base - extra - (rise > 0 ? shared : 0)) <= limit) return std::nullopt;
  } else {
    const double extra = bounds.of_calls(calls_after) - shared_calls;
    const double rise = base * change.interval->low / 100 - extra;
    if (base == 0 || percent_of(rise, base - (rise < 0 ? shared : 0)) > limit) return std::nullopt;
  }
  if (calls_before == 0 && calls_after == 0) {
    return objection("the counts include the launch, which may dilute the change enough to decide",
                     "allow perf_event_open, or give the program more work");
  }
  return objection(
      fmt::format("{} includes the work of counting named regions, which may be enough "
                  "to decide",
                  (calls_before != 0 ? baseline : candidate).name()),
      "put the limit on a region; for instructions, save both with this version and --engine soft");
}

}  // namespace perftally::tool
