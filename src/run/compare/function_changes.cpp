#include "run/compare/function_changes.hpp"

#include <cmath>
#include <unordered_set>

#include "run/compare/renamed_modules.hpp"

namespace perftally::run {
namespace {

/// The modules that `own` has and `other` lacks.
FunctionsByModule modules_only_in(const ByFunction& own, const ByFunction& other) {
  std::unordered_set<std::string_view> shared;
  for (const auto& [key, count] : other) shared.insert(key.second);
  FunctionsByModule modules;
  for (const auto& [key, count] : own) {
    if (!shared.contains(key.second)) modules[key.second].push_back(key.first);
  }
  return modules;
}

}  // namespace

std::vector<FunctionChange> function_changes(const Side& baseline, const Side& candidate,
                                             const std::string& event) {
  const ByFunction& before = baseline.functions.at(event);
  const ByFunction& after = candidate.functions.at(event);
  const auto renamed =
      renamed_modules(modules_only_in(before, after), modules_only_in(after, before));
  std::unordered_map<FunctionKey, FunctionChange, FunctionKeyHash> matched(before.size());
  for (const auto& [key, sum] : before) {
    const auto now = renamed.find(key.second);
    matched[{key.first, now != renamed.end() ? std::string{now->second} : key.second}].baseline =
        sum / static_cast<double>(baseline.profiled_runs);
  }
  for (const auto& [key, sum] : after)
    matched[key].candidate = sum / static_cast<double>(candidate.profiled_runs);

  std::vector<FunctionChange> moved;
  for (auto& [key, change] : matched) {
    std::tie(change.name, change.module) = key;
    if (std::abs(change.difference()) >= 0.5) moved.push_back(std::move(change));
  }
  std::ranges::sort(moved, {}, [](const FunctionChange& change) {
    return std::tuple<double, const std::string&, const std::string&>{
        -std::abs(change.difference()), change.name, change.module};
  });
  return moved;
}

}  // namespace perftally::run
