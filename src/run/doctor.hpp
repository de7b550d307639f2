// What works on this machine, what blocks the rest, and the smallest fix.
#pragma once

#include "run/finding.hpp"

namespace perftally::run {

/// Decides by really opening counters on itself. Changes nothing.
Findings examine_machine();

}  // namespace perftally::run
