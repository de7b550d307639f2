#include "commands/compare/judging/function_changes.hpp"

#include <cmath>
#include <unordered_set>

#include "commands/compare/judging/renamed_modules.hpp"

namespace perftally::tool {
namespace {

/// The modules that `own` has and `other` lacks.
FunctionsByModule modules_only_in(const FunctionTotals& own, const FunctionTotals& other) {
  std::unordered_set<std::string_view> shared;
  for (const FunctionTotal& function : other) shared.insert(function.module);
  FunctionsByModule modules;
  for (const FunctionTotal& function : own) {
    if (!shared.contains(function.module)) modules[function.module].push_back(function.name);
  }
  return modules;
}

}  // namespace

std::vector<FunctionChange> function_changes(const Side& baseline, const Side& candidate,
                                             const std::string& event) {
  FunctionTotals before = baseline.functions.at(event);
  const FunctionTotals& after = candidate.functions.at(event);
  const auto renamed = renamed_modules(modules_only_in(baseline.functions.at(event), after),
                                       modules_only_in(after, before));
  if (!renamed.empty()) {
    for (FunctionTotal& function : before) {
      if (const auto now = renamed.find(function.module); now != renamed.end())
        function = {std::move(function.name), std::string{now->second}, function.sum};
    }
    add_up(before);
  }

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
