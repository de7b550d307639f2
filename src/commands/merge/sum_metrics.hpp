// Derives metrics, such as IPC, from the sums of a merge.
#pragma once

#include "commands/merge/sums.hpp"

namespace perftally::tool {

class SumMetrics {
 public:
  explicit SumMetrics(std::span<const SourceRun> sources) : sources_(sources) {}

  /// Fills in the section's metrics. A metric is unavailable if its inputs are sums over different
  /// sets of source runs.
  void derive(SummedSection& sums, std::optional<std::uint64_t> elapsed_ns);

 private:
  const metrics::MetricSet& set_for(const SummedSection& sums);

  std::span<const SourceRun> sources_;
  /// A cache: top-down formulas are slow to compile, and thousands of regions may share events.
  std::map<std::string, metrics::MetricSet> sets_;
};

}  // namespace perftally::tool
