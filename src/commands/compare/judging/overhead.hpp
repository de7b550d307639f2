// Whether perftally's own work, in the totals that include some, could have decided a limit.
#pragma once

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

/// Whether doubt_on_overhead() can allow for what perturbed this total.
bool has_bounded_overhead(const Side& side, const RunSeries& total);

/// For doubt_on().
std::optional<Error> doubt_on_overhead(const Change& change, const Side& baseline,
                                       const Side& candidate);

}  // namespace perftally::tool
