// The types of core that the tool may run on, as the direct engine sees them.
#pragma once

#include <vector>

#include "kmod/pmu/layout.h"
#include "os/processors.hpp"

namespace perftally::tool {

struct CoreType {
  int cpu = 0;          ///< The first of them.
  pmu_layout layout{};  ///< By CPUID alone.
};

/// Never empty: where the thread cannot be pinned, it has the CPU that it is on.
std::vector<CoreType> core_types(os::Processors& processors);

}  // namespace perftally::tool
