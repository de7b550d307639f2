// Adds up the functions of saved results.
#pragma once

#include <span>

#include "results/saved_result.hpp"

namespace perftally::tool {

class FunctionMerger {
 public:
  void add(std::vector<FunctionCounts> functions);

  /// The costliest first. For each event they add up to `total`: what the files without functions
  /// counted is one more function.
  std::vector<FunctionCounts> finish(std::span<const Count> total) &&;

 private:
  using Counts = decltype(FunctionCounts::counts);

  std::map<std::pair<std::string, std::string>, Counts> by_name_and_module_;
  Counts sums_;
};

}  // namespace perftally::tool
