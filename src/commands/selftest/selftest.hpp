// `perftally selftest`: checks this machine's counters by running code whose counts are known.
#pragma once

#include "commands/selftest/findings.hpp"
#include "kmod/pmu/layout.h"
#include "os/processors.hpp"

namespace perftally::tool {

/// A test whose event this machine lacks is skipped, except on the direct engine, where it fails.
Findings run_selftest(Engine engine);

/// Counts one known loop with the soft engine. `name` names the finding.
Finding try_translator(std::string name);

/// Direct engine: checks that the bias equals an empty region's raw count, and that a region which
/// sleeps is flagged as disturbed.
std::vector<Finding> try_direct_regions();
/// Direct engine, on each core type: checks each counter, all counters at once, a counter's
/// wrap-around, and that the registers are restored afterwards.
std::vector<Finding> try_direct_counters();

struct CoreType {
  int cpu = 0;          ///< The first CPU of this type.
  pmu_layout layout{};  ///< Its counters, according to CPUID.
};

/// The core types (such as P-cores and E-cores) that the tool may run on. If the thread cannot be
/// pinned, the result describes only the current CPU.
std::vector<CoreType> core_types(os::Processors& processors);

}  // namespace perftally::tool
