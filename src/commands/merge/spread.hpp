// How a count varies over the ranks of a job, and how to name them.
#pragma once

#include <span>

#include "results/saved_result.hpp"

namespace perftally::tool {

/// Over the sources that have a value. They are the whole job, so the deviation divides by N.
struct Spread {
  struct Extreme {
    std::uint64_t value = 0;
    std::size_t source = 0;
  };
  Extreme least;
  Extreme most;
  double mean = 0;
  double deviation = 0;
  std::optional<double> imbalance;  ///< By how many percent the most exceeds the mean.
};

/// `values[i]` is that of `sources[which[i]]`. Of equal values, the lowest rank's is named.
std::optional<Spread> spread_of(const Values& values, std::span<const std::size_t> which,
                                std::span<const Source> sources);

struct RankRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

/// "rank 3", or "ranks 0-3, 8". A long list is cut.
std::string name_ranks(std::span<const RankRange> ranges);
/// The same; or their files, unless all have ranks.
std::string name_sources(std::span<const std::size_t> which, std::span<const Source> sources);

}  // namespace perftally::tool
