// How a count varies over the ranks of a job, and how messages name a set of ranks.
#pragma once

#include <span>

#include "results/saved_result.hpp"

namespace perftally::tool {

/// Statistics over the source runs that have a value. These are the whole job and not a sample of
/// it, so the standard deviation divides by N.
struct Spread {
  struct Extreme {
    std::uint64_t value = 0;
    std::size_t source = 0;  ///< The index of the source run that has the value.
  };
  Extreme least;
  Extreme most;
  double mean = 0;
  double deviation = 0;
  std::optional<double> imbalance;  ///< By how many percent `most` exceeds the mean.
};

/// `values[i]` belongs to `sources[which[i]]`. If several ranks share an extreme value, the lowest
/// rank is reported.
std::optional<Spread> spread_of(const OptionalValues& values, std::span<const std::size_t> which,
                                std::span<const SourceRun> sources);

struct RankRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

/// "rank 3", or "ranks 0-3, 8". A long list is shortened.
std::string name_ranks(std::span<const RankRange> ranges);
/// Names the sources at the indices `which`: by rank if all of them have one, and else by file.
std::string name_sources(std::span<const std::size_t> which, std::span<const SourceRun> sources);

}  // namespace perftally::tool
