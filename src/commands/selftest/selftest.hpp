// Programs whose counts are known, run against this machine's counters.
#pragma once

#include "results/finding.hpp"

namespace perftally::tool {

/// A test whose event this machine lacks is skipped. On the direct engine it fails.
Findings run_selftest(Engine engine);

/// Has the soft engine count one known loop.
Finding try_translator(std::string name);

}  // namespace perftally::tool
