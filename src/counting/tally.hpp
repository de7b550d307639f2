// One event over some stretches of a thread. Bias removal and scaling wait for the grand total.
#pragma once

#include "engines/soft/region/count_gap.hpp"
#include "engines/usage.hpp"

namespace perftally::counting {

/// Not a Flag: the edges were compiled without optimisation, so the compiler put a few instructions
/// between them. conclude() turns it into `perturbed` if those could matter.
inline constexpr Flags unoptimised_edges{1U << 31};

struct Tally {
  Usage usage;
  std::uint64_t bias = 0;
  Flags flags;
  soft::CountGap count_gap = soft::CountGap::none;

  Tally& operator+=(const Tally& other) {
    usage += other.usage;
    bias += other.bias;
    flags |= other.flags;
    count_gap = std::max(count_gap, other.count_gap);
    return *this;
  }
};

Measurement conclude(const Tally& tally, const EventTraits& traits, const EventLabel& label);

}  // namespace perftally::counting
