#include "commands/merge/function_merger.hpp"

#include <algorithm>

namespace perftally::tool {

void FunctionMerger::add(std::vector<FunctionCounts> functions) {
  for (FunctionCounts& function : functions) {
    Counts& counts = by_name_and_module_[{std::move(function.name), std::move(function.module)}];
    // If these overflow, so does the total, and the event is left out.
    for (const auto& [event, value] : function.counts) {
      counts[event] += value;
      sums_[event] += value;
    }
  }
}

std::vector<FunctionCounts> FunctionMerger::finish(std::span<const Count> total) && {
  Counts zeros;
  std::string leading_event;
  for (const Count& count : total) {
    const auto sum = sums_.find(count.event());
    const auto whole = count.value();
    if (sum == sums_.end() || !whole || !zeros.emplace(count.event(), 0).second) continue;
    if (zeros.size() == 1) leading_event = count.event();
    if (*whole > sum->second)
      by_name_and_module_[{"[not counted by function]", ""}][count.event()] += *whole - sum->second;
  }

  // Every function has every event, as in `stat`'s results, while that stays cheap.
  constexpr std::size_t most_filled = 64;
  std::vector<FunctionCounts> functions;
  while (!zeros.empty() && !by_name_and_module_.empty()) {
    auto entry = by_name_and_module_.extract(by_name_and_module_.begin());
    Counts& counts = entry.mapped();
    std::erase_if(counts, [&](const auto& count) { return !zeros.contains(count.first); });
    if (zeros.size() <= most_filled) counts.insert(zeros.begin(), zeros.end());
    counts.try_emplace(leading_event, 0);
    auto& [name, module] = entry.key();
    functions.push_back({std::move(name), std::move(module), std::move(counts)});
  }
  std::ranges::stable_sort(functions, std::greater{}, [&](const FunctionCounts& function) {
    return function.counts.at(leading_event);
  });
  return functions;
}

}  // namespace perftally::tool
