// Whether work that moved into or out of the function of --only-in could have decided a limit.
//
// Inlining without debug information, merged functions and a queue that another thread polls all
// move work without a trace in one run. They show between two: in the number of calls, and in the
// instructions outside the function.
#pragma once

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

/// For doubt_on().
std::optional<Error> doubt_on_moved_work(const Change& change, const Side& baseline,
                                         const Side& candidate);

}  // namespace perftally::tool
