#include "results/function_sums.hpp"

#include <algorithm>

namespace perftally::tool {
namespace {

void settle_event(std::vector<FunctionCounts>& functions, const Count& total) {
  std::vector<std::uint64_t*> values;
  std::uint64_t sum = 0;
  for (FunctionCounts& function : functions) {
    std::uint64_t& value = function.counts[total.event()];
    if (static_cast<std::int64_t>(value) < 0) value = 0;
    sum += value;
    values.push_back(&value);
  }
  for (std::uint64_t excess = sum - std::min(sum, total.measurement().value); excess > 0;) {
    std::uint64_t& largest = **std::ranges::max_element(values, {}, [](auto* one) { return *one; });
    const std::uint64_t taken = std::min(excess, largest);
    largest -= taken;
    excess -= taken;
  }
}

/// Turns sums over the runs into means. The functions with the largest remainders are rounded up.
void divide_event(std::vector<FunctionCounts>& functions, const Count& mean, std::size_t runs) {
  std::vector<std::pair<std::uint64_t, std::uint64_t*>> remainders;
  std::uint64_t missing = mean.measurement().value;
  for (FunctionCounts& function : functions) {
    std::uint64_t& value = function.counts[mean.event()];
    remainders.emplace_back(value % runs, &value);
    value /= runs;
    missing -= value;
  }
  std::ranges::stable_sort(remainders, std::greater{}, [](const auto& one) { return one.first; });
  for (std::size_t index = 0; index < missing && index < remainders.size(); ++index)
    ++*remainders[index].second;
}

}  // namespace

void FunctionSums::add(FunctionCounts function) {
  auto& sums = counts_[{std::move(function.name), std::move(function.module)}];
  // No check for overflow: if one of these overflows, so does the total, and it is unavailable.
  for (const auto& [event, value] : function.counts) sums[event] += value;
}

std::vector<FunctionCounts> FunctionSums::take() && {
  std::vector<FunctionCounts> functions;
  while (!counts_.empty()) {
    auto entry = counts_.extract(counts_.begin());
    auto& [name, module] = entry.key();
    functions.push_back({std::move(name), std::move(module), std::move(entry.mapped())});
  }
  return functions;
}

void sort_functions(std::vector<FunctionCounts>& functions, const std::string& event) {
  std::ranges::stable_sort(functions, std::greater{}, [&](const FunctionCounts& function) {
    return function.count_of(event);
  });
}

std::vector<Count> split_by_function(const RunResult& result) {
  std::vector<Count> split;
  for (const Count& count : result.total.counts) {
    if (count.engine() == Engine::soft && count.value() &&
        std::ranges::count(split, count.event(), &Count::event) == 0)
      split.push_back(count);
  }
  return split;
}

void settle_functions(RunResult& result) {
  const std::vector<Count> totals = split_by_function(result);
  std::vector<FunctionCounts>& functions = result.functions;
  if (totals.empty()) return functions.clear();
  for (const Count& total : totals) settle_event(functions, total);
  std::erase_if(functions, [](const FunctionCounts& function) {
    return std::ranges::all_of(function.counts, [](const auto& one) { return one.second == 0; });
  });
  sort_functions(functions, totals.front().event());
}

void average_functions(RunResult& mean, std::span<const RunResult> runs) {
  FunctionSums sums;
  for (const RunResult& run : runs) {
    for (const FunctionCounts& function : run.functions) sums.add(function);
  }
  mean.functions = std::move(sums).take();
  for (const Count& total : split_by_function(mean))
    divide_event(mean.functions, total, runs.size());
  settle_functions(mean);
}

}  // namespace perftally::tool
