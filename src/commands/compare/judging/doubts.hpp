// Finds reasons to call a limit inconclusive even though the confidence interval lies on one side
// of it. Each function returns the reason, or nothing if the verdict stands.
#pragma once

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

/// Runs all the checks. `change` must have a limit, and its `gate` must be set from its interval.
std::optional<Error> doubt_on(const CountChange& change, const Side& baseline,
                              const Side& candidate);

/// Checks whether perftally's own work, which some totals include, could have decided the verdict.
std::optional<Error> doubt_on_overhead(const CountChange& change, const Side& baseline,
                                       const Side& candidate);
/// Whether doubt_on_overhead() knows an upper bound for perftally's work in this total.
bool has_bounded_overhead(const Side& side, const RunSeries& total);

/// Checks whether work merely moved into or out of the function of --only-in.
std::optional<Error> doubt_on_moved_work(const CountChange& change, const Side& baseline,
                                         const Side& candidate);

/// Checks whether the side's first run differed from its later runs, as when it fills a cache. If
/// the later runs agree exactly, a difference of more than `limit` percent is enough.
std::optional<Error> unlike_first_run(const Side& side, const Quantity& quantity,
                                      std::optional<double> limit = {});

}  // namespace perftally::tool
