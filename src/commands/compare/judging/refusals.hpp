// The comparisons, and the limits, that cannot be judged.
#pragma once

#include "commands/compare/side.hpp"

namespace perftally::tool {

/// Refuses counts that mean different things, and limits on what was not counted rightly.
Result<void> check_comparable(std::span<const Side> sides, const CompareOptions& options);

/// What keeps the change from being the program's. With a limit it is refused; without, a warning.
std::vector<Error> mismatches(const Side& baseline, const Side& candidate);

}  // namespace perftally::tool
