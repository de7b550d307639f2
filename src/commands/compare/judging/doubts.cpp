#include "commands/compare/judging/doubts.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "commands/compare/judging/moved_work.hpp"
#include "commands/compare/judging/overhead.hpp"
#include "engines/soft/functions/function_finder.hpp"

namespace perftally::tool {
namespace {

using Doubt = std::optional<Error>;

/// A cold start is expected to take longer and to miss more. It should do the same work.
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

/// The later runs may have skipped the very work that grew. So the first ones must pass as well,
/// and the candidate must not have found the cache that the baseline filled.
Doubt on_cache(const Quantity& quantity, double limit, const Side& baseline,
               const Side& candidate) {
  Doubt cold = unlike_first_run(candidate, quantity, limit);
  if (!cold) return unlike_first_run(baseline, quantity, limit);
  const auto before = first_value(baseline, quantity);
  const auto after = first_value(candidate, quantity);
  const bool passes = before && after && change_of({&*before, 1}, {&*after, 1}) <= limit;
  return passes ? std::nullopt : cold;
}

Doubt on_caches(const Change& change, const Side& baseline, const Side& candidate) {
  if (change.gate != Gate::passed) return std::nullopt;
  const double limit = change.limit.value_or(0);
  if (Doubt own = on_cache(change.quantity(), limit, baseline, candidate)) return own;
  // A time does not show a cache, and native runs come when it is already full.
  const auto work = std::ranges::find_if(candidate.series, counts_work);
  if (counts_work(change.candidate) || work == candidate.series.end()) return std::nullopt;
  return on_cache(work->quantity, limit, baseline, candidate);
}

/// Output to /dev/null can only spare work.
Doubt on_unknown_output(const Change& change, const Side& baseline, const Side& candidate) {
  const bool exceeded = change.gate == Gate::exceeded;
  const Side& lesser = exceeded ? baseline : candidate;
  const Side& greater = exceeded ? candidate : baseline;
  if (!lesser.predates_output_control() || greater.streams().output == StreamKind::null)
    return std::nullopt;
  return Error{
      Errc::invalid_argument,
      fmt::format("the output of {} went to {}, and of the older {} probably to /dev/null, "
                  "where programs may skip work",
                  greater.name(), phrase_for(greater.streams().output), lesser.name()),
      fmt::format("save {} again, with the same redirections", lesser.name())};
}

Doubt on_started_threads(const Change& change, const Side& baseline, const Side& candidate) {
  const Side& lesser = change.gate == Gate::exceeded ? baseline : candidate;
  const Side& greater = change.gate == Gate::exceeded ? candidate : baseline;
  if (!lesser.predates_output_control() ||
      std::ranges::count(greater.notes, started_others_note) == 0)
    return std::nullopt;
  return Error{
      Errc::invalid_argument,
      fmt::format(
          "the older {} leaves out any threads and programs that the function of --only-in started",
          lesser.name()),
      fmt::format("save {} again", lesser.name())};
}

}  // namespace

Doubt unlike_first_run(const Side& side, const Quantity& quantity, std::optional<double> limit) {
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
  // A program with several possible counts is noisy, and the interval shows that.
  const auto later = std::span{series->values}.subspan(series->values.front() == first ? 1 : 0);
  if (!far || later.empty()) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(later);
  if (first >= low - std::min(low, high - low) && first <= high + (high - low)) return std::nullopt;
  return Error{Errc::invalid_argument,
               fmt::format("the first run of {} counted {} {}, and the last {}: it may have left a "
                           "cache behind, or used up its input",
                           side.name(), group_digits(first), quantity.name(), group_digits(last)),
               "give each run the same start, with --prepare or --cleanup"};
}

Doubt doubt_on(const Change& change, const Side& baseline, const Side& candidate) {
  if (change.gate == Gate::inconclusive) return std::nullopt;
  for (const auto find_doubt :
       {on_caches, on_unknown_output, on_started_threads, doubt_on_overhead, doubt_on_moved_work}) {
    if (Doubt doubt = find_doubt(change, baseline, candidate)) return doubt;
  }
  return std::nullopt;
}

}  // namespace perftally::tool
