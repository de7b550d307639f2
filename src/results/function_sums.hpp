// Keeps a report's functions in order, and their counts adding up to its total.
#pragma once

#include <span>

#include "results/run_result.hpp"

namespace perftally::tool {

/// The counts of the total that are split by function, in their order, each event once.
std::vector<Count> split_by_function(const RunResult& result);

/// Takes counts that may have wrapped below zero, which happens when counting starts in the middle
/// of a block that is then taken back. They become 0, at the cost of the largest. Then it drops the
/// functions that counted nothing, and sorts the rest.
void settle_functions(RunResult& result);

/// Gives `mean`, which has its total, the mean of each function. They are rounded up or down so
/// that they add up.
void average_functions(RunResult& mean, std::span<const RunResult> runs);

}  // namespace perftally::tool
