// Inlining without debug information, merged functions and a queue that another thread polls all
// move work into or out of the function of --only-in. One run shows no sign of that, but two do:
// the number of calls changes, and so do the instructions outside the function.

#include <fmt/core.h>

#include "commands/compare/judging/doubts.hpp"

namespace perftally::tool {
namespace {

/// The means of a side's OnlyInRuns.
struct WorkSplit {
  double calls = 0;
  double inside = 0;
  double outside = 0;
};

WorkSplit split_of(const Side& side) {
  WorkSplit sum;
  for (const OnlyInRun& run : side.only_in_runs) {
    sum.calls += static_cast<double>(run.calls);
    sum.inside += static_cast<double>(run.inside);
    sum.outside += static_cast<double>(run.outside);
  }
  const auto runs = static_cast<double>(side.only_in_runs.size());
  return {sum.calls / runs, sum.inside / runs, sum.outside / runs};
}

/// A polling thread runs as many instructions with work as without, so it can take over work
/// without a rise in its count. But its count depends on timing, so it varies between runs.
bool may_have_poller(const Side& side, double noise) {
  const auto& runs = side.only_in_runs;
  if (std::ranges::none_of(runs, &OnlyInRun::other_tasks)) return false;
  const auto [least, most] = std::ranges::minmax(runs, {}, &OnlyInRun::outside);
  return runs.size() == 1 || static_cast<double>(most.outside - least.outside) > noise;
}

/// Why a limit that passed might fail if the function's work outside its symbol were counted.
std::optional<Error> on_work_moved_out(const Side& baseline, const Side& candidate, double limit,
                                       double notable_share) {
  const WorkSplit before = split_of(baseline);
  const WorkSplit after = split_of(candidate);
  const double room = std::max(before.inside * (1 + limit / 100) - after.inside, 0.0);
  const double notable = before.inside * notable_share;
  const bool fewer_calls = after.calls < before.calls;
  const bool does_less = fewer_calls || before.inside - after.inside > notable;
  const bool hides_inlining = !std::ranges::all_of(candidate.only_in_runs, &OnlyInRun::debug_info);
  const double rise = after.outside - before.outside;

  const std::string function = control_of(candidate.controls, "only_in");
  if (does_less && rise > room) {
    return objection(
        fmt::format("'{}' has fewer {}, but {:.0f} more instructions ran outside it, so "
                    "its work may only have moved",
                    function, fewer_calls ? "calls" : "instructions", rise),
        "mark it noinline, or put the limit on its caller or on the whole program");
  }
  if (hides_inlining && rise > room) {
    return objection(
        fmt::format("{:.0f} more instructions ran outside '{}', which has no debug information, "
                    "so they may be inlined calls of it",
                    rise, function),
        "build with -g, which tells inlined copies from other code");
  }
  if (hides_inlining && fewer_calls &&
      (before.calls - after.calls) * after.inside > room * after.calls) {
    return objection(
        fmt::format("calls of '{}' fell from {:.0f} to {:.0f}, and the rest may have been "
                    "inlined",
                    function, before.calls, after.calls),
        "build with -g, which shows inlined copies");
  }
  if (!does_less || after.outside <= room || !may_have_poller(candidate, notable))
    return std::nullopt;
  return objection(
      fmt::format("'{}' does less, but a thread or process that polls for work may have "
                  "taken that over",
                  function),
      candidate.only_in_runs.size() == 1
          ? "make more runs: save with `stat -r 3`, or compare the commands"
          : "name a function that does the work, on whichever thread");
}

/// Why a limit that was exceeded might pass without work that moved in: calls that the baseline had
/// inlined, or calls of another function that the compiler has now merged with this one.
std::optional<Error> on_calls_moved_in(const Side& baseline, const Side& candidate, double limit) {
  const WorkSplit before = split_of(baseline);
  const WorkSplit after = split_of(candidate);
  const double excess = after.inside - before.inside * (1 + limit / 100);
  const double fall = before.outside - after.outside;
  // A fall of half the excess is enough, since an inlined call costs less than a real one.
  if (after.calls <= before.calls || excess <= 0 || fall < excess / 2) return std::nullopt;
  return objection(
      fmt::format("'{}' has more calls, but {:.0f} fewer instructions ran outside it, so "
                  "work may only have moved into it",
                  control_of(candidate.controls, "only_in"), fall),
      "mark it noinline and keep the compiler from merging it with an equal function, or "
      "put the limit on its caller");
}

}  // namespace

std::optional<Error> doubt_on_moved_work(const CountChange& change, const Side& baseline,
                                         const Side& candidate) {
  if (change.quantity().region || change.quantity().event == wall_time ||
      !baseline.controls.contains("only_in"))
    return std::nullopt;
  const double limit = change.limit.value_or(0);
  const double notable_percent = std::clamp(limit, 0.0, 1.0);
  const Side& older = baseline.only_in_runs.empty() ? baseline : candidate;
  if (!older.only_in_runs.empty()) {
    return change.gate == Gate::passed
               ? on_work_moved_out(baseline, candidate, limit, notable_percent / 100)
               : on_calls_moved_in(baseline, candidate, limit);
  }
  if (change.percent >= -notable_percent || change.gate != Gate::passed) return std::nullopt;
  return objection(
      fmt::format("the count fell, and the older {} cannot show whether work only moved "
                  "out of the function",
                  older.name()),
      fmt::format("save {} again", older.name()));
}

}  // namespace perftally::tool
