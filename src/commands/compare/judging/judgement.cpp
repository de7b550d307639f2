#include "commands/compare/judging/judgement.hpp"

#include <unordered_set>

#include "commands/compare/judging/doubts.hpp"

namespace perftally::tool {
namespace {

RunSeries series_or_gap(const Side& side, const Quantity& quantity) {
  if (const RunSeries* series = side.find(quantity)) return *series;
  return {.quantity = quantity, .status = Status::unavailable, .reason = "it was not counted"};
}

Direction direction_of(const std::optional<ConfidenceInterval>& interval) {
  if (!interval) return Direction::unclear;
  if (interval->low > 0) return Direction::more;
  if (interval->high < 0) return Direction::fewer;
  return interval->low == interval->high ? Direction::same : Direction::unclear;
}

Gate gate_of(const std::optional<ConfidenceInterval>& interval, double limit) {
  if (interval && interval->low > limit) return Gate::exceeded;
  return interval && interval->high <= limit ? Gate::passed : Gate::inconclusive;
}

std::vector<Quantity> quantities_of(const Side& baseline, const Side& candidate,
                                    const CompareOptions& options) {
  const std::vector<std::string> listed = listed_events(options.events);
  const std::unordered_set<std::string> asked{listed.begin(), listed.end()};
  std::vector<Quantity> all;
  for (const Side* side : {&baseline, &candidate}) {
    // For a saved result, -e selects which of its events to show.
    const auto is_wanted = [&](const Side& of, const Quantity& quantity) {
      return !of.saved || asked.empty() || asked.contains(quantity.event) ||
             options.limit_on(quantity) != nullptr;
    };
    for (const RunSeries& series : side->series) {
      const Quantity& quantity = series.quantity;
      const bool has_row =
          side != &baseline && baseline.find(quantity) != nullptr && is_wanted(baseline, quantity);
      if (!has_row && is_wanted(*side, quantity)) all.push_back(quantity);
    }
  }
  // An event of -e gets a row even if neither file has it.
  std::unordered_set<std::string> added;
  for (const std::string& event : listed) {
    const Quantity whole{.event = event};
    if (baseline.saved && candidate.saved && baseline.find(whole) == nullptr &&
        candidate.find(whole) == nullptr && added.insert(event).second)
      all.push_back(whole);
  }
  std::ranges::stable_sort(all, {}, &Quantity::region);
  return all;
}

}  // namespace

Pairing pairing_of(const Side& baseline, const Side& candidate) {
  return baseline.saved || candidate.saved ? Pairing::independent : Pairing::by_round;
}

CountChange change_in(const Quantity& quantity, const Side& baseline, const Side& candidate,
                      const Limit* limit) {
  CountChange change{series_or_gap(baseline, quantity), series_or_gap(candidate, quantity)};
  const RunValues before = change.baseline.values;
  const RunValues after = change.candidate.values;
  if (before.empty() || after.empty()) return change;

  change.percent = change_of(before, after);
  change.interval = interval_of(before, after, pairing_of(baseline, candidate));
  if (!change.interval && !baseline.may_vary(change.baseline) &&
      !candidate.may_vary(change.candidate))
    change.interval = {change.percent, change.percent};
  change.exact = change.interval && all_equal(before) && all_equal(after);
  change.direction = direction_of(change.interval);
  if (limit != nullptr) {
    change.limit = limit->percent;
    change.gate = gate_of(change.interval, limit->percent);
    change.doubt = doubt_on(change, baseline, candidate);
    if (change.doubt) change.gate = Gate::inconclusive;
  }
  return change;
}

CandidateResult judge_candidate(std::span<const Side> sides, std::size_t candidate,
                                const CompareOptions& options) {
  const Side& before = sides.front();
  const Side& after = sides[candidate];
  CandidateResult result{.side = candidate};
  for (const Quantity& quantity : quantities_of(before, after, options)) {
    CountChange change = change_in(quantity, before, after, options.limit_on(quantity));
    const bool neither_has_it = change.baseline.values.empty() && change.candidate.values.empty();
    if (!neither_has_it || !options.events.empty()) result.changes.push_back(std::move(change));
  }

  // List the functions for the event with the worst verdict, or else for the first event.
  const CountChange* leading = nullptr;
  for (const CountChange& change : result.changes) {
    const std::string& event = change.quantity().event;
    if (!before.functions.contains(event) || !after.functions.contains(event)) continue;
    if (leading == nullptr || change.gate > leading->gate) leading = &change;
  }
  if (leading != nullptr) {
    result.function_event = leading->quantity().event;
    result.functions = function_changes(before, after, result.function_event);
  }
  return result;
}

}  // namespace perftally::tool
