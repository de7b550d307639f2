// Looks for ways in which a comparison can mislead. Some are refused, and others get a warning.
#pragma once

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

/// Fails if the sides' counts mean different things, or if a limit is on a count that is missing
/// or unreliable.
Result<void> check_comparable(std::span<const Side> sides, const CompareOptions& options);

/// Differences in how the two sides were counted, which could be mistaken for a change in the
/// program. They are errors if there is a limit, and warnings if there is none.
std::vector<Error> mismatches(const Side& baseline, const Side& candidate);

std::vector<Error> warnings_on(const Comparison& comparison);

}  // namespace perftally::tool
