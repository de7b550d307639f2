// What only real counters can prove of the direct engine, besides the known answers.
#pragma once

#include "results/finding.hpp"

namespace perftally::tool {

/// That the bias is what an empty region reads, and that a sleep is noticed.
std::vector<Finding> try_direct_regions();

/// On each type of core: each counter, all at once, a wrap, and that the registers are restored.
std::vector<Finding> try_direct_counters();

}  // namespace perftally::tool
