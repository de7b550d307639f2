// Adds up the details that hardware can attach to samples: the latencies of memory accesses by data
// source, and the branches that appear most often in branch stacks.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "perfdata/sample.hpp"
#include "profile/accumulators.hpp"
#include "profile/symbols/symbolizer.hpp"

namespace perftally::profile {

/// Latencies are in the CPU's unit, usually cycles. Percentiles above 1,024 are up to 0.2% too low.
struct Latency {
  double sum = 0;
  double mean = 0;
  std::uint64_t median = 0;
  std::uint64_t p90 = 0;
  std::uint64_t p99 = 0;
  std::uint64_t most = 0;
};

struct SourceLatency {
  std::string source;
  std::uint64_t samples = 0;
  std::optional<Latency> latency;  ///< Missing if no sample was timed, as is common for stores.
};

class LatenciesBuilder {
 public:
  void add(const perfdata::Sample& sample);
  /// Sorted by total latency, highest first.
  [[nodiscard]] std::vector<SourceLatency> finish() const;

 private:
  struct Histogram {
    std::uint64_t samples = 0;
    std::uint64_t timed = 0;
    double sum = 0;
    std::uint64_t most = 0;
    std::map<std::uint64_t, std::uint64_t> counts;

    [[nodiscard]] std::uint64_t percentile(std::uint64_t percent) const;
  };

  std::map<std::string, Histogram> sources_;
  std::unordered_map<std::uint64_t, Histogram*> by_bits_;
};

struct HotBranch {
  const CodeSite* from = nullptr;
  const CodeSite* to = nullptr;
  std::uint64_t taken = 0;
  std::uint64_t with_prediction = 0;  ///< The times that the CPU said if it predicted right.
  std::uint64_t mispredicted = 0;
};

class BranchesBuilder {
 public:
  void add(const perfdata::Sample& sample, Symbolizer& symbols);
  /// Sorted by how often the branch was taken, most often first.
  std::vector<HotBranch> finish() &&;

 private:
  PairIndex branch_ids_;
  std::vector<HotBranch> branches_;
};

}  // namespace perftally::profile
