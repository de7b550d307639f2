// The metrics of merged counts.
#pragma once

#include "commands/merge/sums.hpp"

namespace perftally::tool {

class SumMetrics {
 public:
  explicit SumMetrics(std::span<const Source> sources) : sources_(sources) {}

  void derive(Sums& sums, std::optional<std::uint64_t> elapsed_ns);

 private:
  const metrics::MetricSet& set_for(const Sums& sums);

  std::span<const Source> sources_;
  /// Compiling top-down is slow, and regions by the thousand have the same events.
  std::map<std::string, metrics::MetricSet> sets_;
};

}  // namespace perftally::tool
