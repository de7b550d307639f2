// One event over some stretches of a thread. Bias removal and scaling wait for the grand total.
#pragma once

#include "engines/perf/scaling.hpp"

namespace perftally::counting {

struct Tally {
  perf::Usage usage;
  std::uint64_t bias = 0;
  Flags flags;

  Tally& operator+=(const Tally& other) {
    usage += other.usage;
    bias += other.bias;
    flags |= other.flags;
    return *this;
  }
};

}  // namespace perftally::counting
