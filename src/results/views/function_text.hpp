// The table of counts by function that `stat --by function` and `merge` print.
#pragma once

#include <span>

#include "results/run_result.hpp"

namespace perftally::tool {

/// Lists the first few of the sorted `functions`, and then the sum of the rest. Each of `totals`
/// gets a column, as far as the screen has room. Returns "" if there are no functions.
std::string functions_text(std::span<const FunctionCounts> functions,
                           std::span<const Count> totals);

}  // namespace perftally::tool
