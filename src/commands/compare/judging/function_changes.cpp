// Matches the functions of two sides by name and module.

#include <cmath>
#include <unordered_set>

#include "commands/compare/judging/judgement.hpp"

#include "commands/compare/judging/renamed_modules.hpp"

namespace perftally::tool {
namespace {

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
