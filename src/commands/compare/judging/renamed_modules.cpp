#include "commands/compare/judging/renamed_modules.hpp"

#include <algorithm>
#include <deque>
#include <unordered_set>

// Trying every pair of modules would take quadratic time. So modules with identical lists of
// functions are paired first. Each other module is tried only with those that share a rare
// function.
namespace perftally::tool {
namespace {

using FunctionNames = std::vector<std::string_view>;
using NewNames = std::unordered_map<std::string_view, std::string_view>;
using ModulesByFunction = std::unordered_map<std::string_view, std::vector<std::string_view>>;

/// Removes the pairs that it finds from `gone` and `came`. Their lists of functions must be sorted.
NewNames pair_identical(FunctionsByModule& gone, FunctionsByModule& came) {
  std::map<FunctionNames, std::deque<std::string_view>> by_functions;
  for (const auto& [module, functions] : came) by_functions[functions].push_back(module);
  NewNames renamed;
  for (const auto& [module, functions] : gone) {
    const auto twins = by_functions.find(functions);
    if (twins == by_functions.end() || twins->second.empty()) continue;
    renamed.emplace(module, twins->second.front());
    twins->second.pop_front();
  }
  for (const auto& [before, after] : renamed) {
    gone.erase(before);
    came.erase(after);
  }
  return renamed;
}

/// The few modules that have the most of these functions. Common ones like `_init` are ignored.
std::vector<std::string_view> likely_matches(const FunctionNames& functions,
                                             const ModulesByFunction& holders) {
  constexpr std::size_t few = 16;
  std::map<std::string_view, int> votes;
  for (const std::string_view function : functions) {
    const auto modules = holders.find(function);
    if (modules == holders.end() || modules->second.size() > few) continue;
    for (const std::string_view module : modules->second) ++votes[module];
  }
  std::vector<std::string_view> best;
  best.reserve(votes.size());
  for (const auto& [module, count] : votes) best.push_back(module);
  std::ranges::stable_sort(best, std::greater{}, [&](auto module) { return votes[module]; });
  best.resize(std::min(best.size(), few));
  return best;
}

}  // namespace

NewNames renamed_modules(FunctionsByModule gone, FunctionsByModule came) {
  for (FunctionsByModule* modules : {&gone, &came}) {
    for (auto& [module, functions] : *modules) std::ranges::sort(functions);
  }
  NewNames renamed = pair_identical(gone, came);
  ModulesByFunction holders;
  for (const auto& [module, functions] : came) {
    for (const std::string_view function : functions) holders[function].push_back(module);
  }

  std::multimap<std::ptrdiff_t, NewNames::value_type, std::greater<>> by_likeness;
  for (const auto& [module, functions] : gone) {
    for (const std::string_view match : likely_matches(functions, holders)) {
      const FunctionNames& theirs = came[match];
      const auto shared = std::ranges::count_if(functions, [&](std::string_view function) {
        return std::ranges::binary_search(theirs, function);
      });
      if (2 * shared > std::min(std::ssize(functions), std::ssize(theirs)))
        by_likeness.emplace(shared, NewNames::value_type{module, match});
    }
  }
  std::unordered_set<std::string_view> taken;
  for (const auto& [shared, names] : by_likeness) {
    if (!renamed.contains(names.first) && taken.insert(names.second).second) renamed.insert(names);
  }
  return renamed;
}

}  // namespace perftally::tool
