// Arithmetic on the counts of --by function, which must always add up to the run's total.
#pragma once

#include <span>

#include "results/run_result.hpp"

namespace perftally::tool {

/// Adds up functions that have the same name and module.
class FunctionSums {
 public:
  void add(FunctionCounts function);
  /// Sorted by name, and then by module.
  std::vector<FunctionCounts> take() &&;

 private:
  std::map<std::pair<std::string, std::string>, decltype(FunctionCounts::counts)> counts_;
};

/// Puts the function with the largest count of `event` first. Ties keep their order.
void sort_functions(std::vector<FunctionCounts>& functions, const std::string& event);

/// The run's totals of the events that have counts by function, each event once.
std::vector<Count> split_by_function(const RunResult& result);

/// Repairs counts that wrapped below zero, drops functions that counted nothing, and sorts the
/// rest. A count wraps when counting starts in the middle of a block whose count is later undone.
/// Such a count becomes 0, and the largest count shrinks to keep the total.
void settle_functions(RunResult& result);

/// Fills in each function's mean over `runs`. `mean` must already have its totals: the means are
/// rounded up or down so that they add up to those.
void average_functions(RunResult& mean, std::span<const RunResult> runs);

}  // namespace perftally::tool
