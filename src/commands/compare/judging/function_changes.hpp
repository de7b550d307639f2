// Matches the functions of two sides.
#pragma once

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

/// Those whose count of `event` moved, the farthest first. Both sides must have that event.
std::vector<FunctionChange> function_changes(const Side& baseline, const Side& candidate,
                                             const std::string& event);

}  // namespace perftally::tool
