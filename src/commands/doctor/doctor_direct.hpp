// What `doctor` says of the direct engine.
#pragma once

#include "results/finding.hpp"

namespace perftally::tool {

/// Claims no counter, and writes no register.
std::vector<Finding> examine_direct_engine();

}  // namespace perftally::tool
