// Regions of nothing but nops, compiled as a user's optimised program would be.
#pragma once

#include <perftally/perftally.h>

#include <array>
#include <perftally/perftally.hpp>

namespace perftally::testing {

/// The ways to count the same nops.
struct NopRegion {
  std::uint64_t nops;
  Counts (*between_start_and_stop)(Counters&);
  Counts (*measured)(Counters&);
  void (*between_c_macros)(perftally_counters*);
  void (*measured_in_c)(perftally_counters*);
  /// "outer" has the nops, and then "inner", which has them too.
  void (*named)();
};

/// Of 0, 1 and 100 nops.
extern const std::array<NopRegion, 3> nop_regions;

/// Here, because the bias of measure() is that of the flags that open() was compiled with.
Result<Counters> open_direct(std::string_view events);

}  // namespace perftally::testing
