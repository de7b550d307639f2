// What works on this machine, what blocks the rest, and the smallest fix.
#pragma once

#include "results/finding.hpp"

namespace perftally::tool {

/// Decides by really opening counters on itself. Changes nothing.
Findings examine_machine();

}  // namespace perftally::tool
