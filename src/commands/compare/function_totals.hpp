// One event's count in each function, summed over the runs of a side.
#pragma once

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

namespace perftally::tool {

struct FunctionTotal {
  FunctionTotal(std::string its_name, std::string its_module, double its_sum)
      : name{std::move(its_name)},
        module{std::move(its_module)},
        sum{its_sum},
        hash{31 * std::hash<std::string>{}(name) + std::hash<std::string>{}(module)} {}

  /// The sort key. The hash comes first, so that sorting seldom has to compare the strings.
  [[nodiscard]] auto key() const { return std::tie(hash, name, module); }

  std::string name;
  std::string module;
  double sum;
  std::size_t hash;
};

/// A sorted vector: a hash table of a large program's functions would miss the cache at each step.
using FunctionTotals = std::vector<FunctionTotal>;

/// Sorts by key, and adds up the entries that belong to the same function.
inline void add_up(FunctionTotals& totals) {
  std::ranges::sort(totals, {}, &FunctionTotal::key);
  auto end = totals.begin();
  for (FunctionTotal& total : totals) {
    if (end != totals.begin() && end[-1].key() == total.key()) {
      end[-1].sum += total.sum;
    } else {
      std::swap(*end++, total);
    }
  }
  totals.erase(end, totals.end());
}

}  // namespace perftally::tool
