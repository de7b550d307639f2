#include "commands/compare/judging/doubts.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"

namespace perftally::tool {
namespace {

/// Whether the event measures work. A cold start may take longer and miss more, but it should do
/// the same work as later runs.
bool counts_work(const RunSeries& series) {
  return series.status == Status::exact || series.quantity.event.starts_with("instr");
}

std::optional<std::uint64_t> first_value(const Side& side, const Quantity& quantity) {
  if (const auto first = side.first_run.find(quantity); first != side.first_run.end())
    return first->second;
  const RunSeries* series = side.find(quantity);
  if (series == nullptr || series->values.empty()) return std::nullopt;
  return series->values.front();
}

/// If the first run filled a cache, later runs may skip the very work that grew. So the first runs
/// must pass the limit too, and the candidate must not have found a cache that the baseline filled.
std::optional<Error> on_cache(const Quantity& quantity, double limit, const Side& baseline,
                              const Side& candidate) {
  std::optional<Error> cold = unlike_first_run(candidate, quantity, limit);
  if (!cold) return unlike_first_run(baseline, quantity, limit);
  const auto before = first_value(baseline, quantity);
  const auto after = first_value(candidate, quantity);
  const bool passes = before && after && change_of({&*before, 1}, {&*after, 1}) <= limit;
  return passes ? std::nullopt : cold;
}

std::optional<Error> on_caches(const CountChange& change, const Side& baseline,
                               const Side& candidate) {
  if (change.gate != Gate::passed) return std::nullopt;
  const double limit = change.limit.value_or(0);
  if (std::optional<Error> own = on_cache(change.quantity(), limit, baseline, candidate))
    return own;
  // A time cannot show that the program filled a cache, and native runs start with the cache full.
  // So also check an event that measures work.
  const auto work = std::ranges::find_if(candidate.series, counts_work);
  if (counts_work(change.candidate) || work == candidate.series.end()) return std::nullopt;
  return on_cache(work->quantity, limit, baseline, candidate);
}

/// An old file's counts may be too low: its output probably went to /dev/null, and its --only-in
/// left out the tasks that the function started. That matters if the verdict rests on its counts
/// being the lower ones.
std::optional<Error> on_old_file(const CountChange& change, const Side& baseline,
                                 const Side& candidate) {
  const Side& lesser = change.gate == Gate::exceeded ? baseline : candidate;
  const Side& greater = change.gate == Gate::exceeded ? candidate : baseline;
  if (!lesser.is_old_file()) return std::nullopt;
  if (greater.streams().output != StreamKind::null) {
    return objection(
        fmt::format("the output of {} went to {}, and of the older {} probably to /dev/null, "
                    "where programs may skip work",
                    greater.name(), phrase_for(greater.streams().output), lesser.name()),
        fmt::format("save {} again, with the same redirections", lesser.name()));
  }
  if (greater.find_note(NoteKind::started_others) == nullptr) return std::nullopt;
  return objection(
      fmt::format(
          "the older {} leaves out any threads and programs that the function of --only-in started",
          lesser.name()),
      fmt::format("save {} again", lesser.name()));
}

}  // namespace

std::optional<Error> unlike_first_run(const Side& side, const Quantity& quantity,
                                      std::optional<double> limit) {
  const RunSeries* series = side.find(quantity);
  const auto once = side.first_run.find(quantity);
  if (series == nullptr || series->values.empty() || once == side.first_run.end() ||
      !series->label.unit.empty())
    return std::nullopt;
  const std::uint64_t first = once->second;
  const std::uint64_t last = series->values.back();
  const auto [less, more] = std::minmax(first, last);
  bool far = counts_work(*series) ? more - less > more / 10 : more - less > 1000 && more / 4 > less;
  if (limit && counts_work(*series) && all_equal(series->values))
    far = far || change_of({&less, 1}, {&more, 1}) > std::abs(*limit);
  // If the later runs vary as much, this is ordinary noise, which the interval already shows.
  const auto later = std::span{series->values}.subspan(series->values.front() == first ? 1 : 0);
  if (!far || later.empty()) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(later);
  if (first >= low - std::min(low, high - low) && first <= high + (high - low)) return std::nullopt;
  return objection(
      fmt::format("the first run of {} counted {} {}, and the last {}: it may have left a "
                  "cache behind, or used up its input",
                  side.name(), group_digits(first), quantity.name(), group_digits(last)),
      "give each run the same start, with --prepare or --cleanup");
}

std::optional<Error> doubt_on(const CountChange& change, const Side& baseline,
                              const Side& candidate) {
  if (change.gate == Gate::inconclusive) return std::nullopt;
  for (const auto find_doubt : {on_caches, on_old_file, doubt_on_overhead, doubt_on_moved_work}) {
    if (std::optional<Error> doubt = find_doubt(change, baseline, candidate)) return doubt;
  }
  return std::nullopt;
}

}  // namespace perftally::tool
