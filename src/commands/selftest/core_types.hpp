// Finds the core types (such as P-cores and E-cores) that the tool may run on.
#pragma once

#include <vector>

#include "kmod/pmu/layout.h"
#include "os/processors.hpp"

namespace perftally::tool {

struct CoreType {
  int cpu = 0;          ///< The first CPU of this type.
  pmu_layout layout{};  ///< Its counters, according to CPUID.
};

/// Never empty: if the thread cannot be pinned, the result describes the current CPU.
std::vector<CoreType> core_types(os::Processors& processors);

}  // namespace perftally::tool
