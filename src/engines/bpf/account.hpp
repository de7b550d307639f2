// What was booked to one subject since the last read.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "engines/usage.hpp"

namespace perftally::bpf {

class Account {
 public:
  /// `usages` has one for each event.
  void add(int cpu, std::span<const Usage> usages) {
    std::vector<Usage>& sums = by_cpu_[cpu];
    sums.resize(usages.size());
    for (std::size_t event = 0; event < usages.size(); ++event) sums[event] += usages[event];
  }

  [[nodiscard]] Usage of(int cpu, std::size_t event) const {
    const auto found = by_cpu_.find(cpu);
    return found == by_cpu_.end() ? Usage{} : found->second[event];
  }

 private:
  std::map<int, std::vector<Usage>> by_cpu_;
};

}  // namespace perftally::bpf
