// Matches the functions of two sides by name and module. A module may have a different name on
// each side, such as ./old and ./new, or libz.so.1.2 and libz.so.1.3.

#include <cmath>
#include <deque>
#include <unordered_set>

#include "commands/compare/judging/judgement.hpp"

namespace perftally::tool {
namespace {

using FunctionNames = std::vector<std::string_view>;
using FunctionsByModule = std::map<std::string_view, FunctionNames>;
using NewNames = std::unordered_map<std::string_view, std::string_view>;
using ModulesByFunction = std::unordered_map<std::string_view, std::vector<std::string_view>>;

/// Pairs modules with identical (sorted) function lists, and removes them from `gone` and `came`.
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

/// Maps old names to new names. `gone` has the modules that only the baseline has, and `came` those
/// that only the candidate has. Two modules match if they share most of their functions. Trying
/// every pair would take quadratic time, so only modules that share a rare function are tried.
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

/// The modules that `own` has and `other` lacks, with their functions.
FunctionsByModule modules_only_in(const FunctionTotals& own, const FunctionTotals& other) {
  std::unordered_set<std::string_view> shared;
  for (const FunctionTotal& function : other) shared.insert(function.module);
  FunctionsByModule modules;
  for (const FunctionTotal& function : own) {
    if (!shared.contains(function.module)) modules[function.module].push_back(function.name);
  }
  return modules;
}

/// A copy of `before` in which each module has the name that it has in `after`. Empty if no module
/// was renamed.
FunctionTotals with_new_module_names(const FunctionTotals& before, const FunctionTotals& after) {
  const auto new_names =
      renamed_modules(modules_only_in(before, after), modules_only_in(after, before));
  if (new_names.empty()) return {};
  FunctionTotals renamed = before;
  for (FunctionTotal& function : renamed) {
    if (const auto now = new_names.find(function.module); now != new_names.end())
      function = {std::move(function.name), std::string{now->second}, function.sum};
  }
  add_up(renamed);
  return renamed;
}

}  // namespace

std::vector<FunctionChange> function_changes(const Side& baseline, const Side& candidate,
                                             const std::string& event) {
  const FunctionTotals& after = candidate.functions.at(event);
  const FunctionTotals renamed = with_new_module_names(baseline.functions.at(event), after);
  const FunctionTotals& before = renamed.empty() ? baseline.functions.at(event) : renamed;

  // Both lists are sorted by key, so one pass over both finds the pairs.
  std::vector<FunctionChange> moved;
  auto old = before.cbegin();
  auto now = after.cbegin();
  while (old != before.cend() || now != after.cend()) {
    const bool was = now == after.cend() || (old != before.cend() && old->key() <= now->key());
    const bool is = !was || (now != after.cend() && old->key() == now->key());
    const FunctionTotal& function = was ? *old : *now;
    FunctionChange change{.name = function.name, .module = function.module};
    if (was) change.baseline = old++->sum / static_cast<double>(baseline.profiled_runs);
    if (is) change.candidate = now++->sum / static_cast<double>(candidate.profiled_runs);
    if (std::abs(change.difference()) >= 0.5) moved.push_back(std::move(change));
  }
  std::ranges::sort(moved, {}, [](const FunctionChange& change) {
    return std::tuple<double, const std::string&, const std::string&>{
        -std::abs(change.difference()), change.name, change.module};
  });
  return moved;
}

}  // namespace perftally::tool
