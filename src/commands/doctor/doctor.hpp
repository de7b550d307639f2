// `perftally doctor`: finds out what works on this machine, and how to fix what does not.
#pragma once

#include "commands/selftest/findings.hpp"

namespace perftally::tool {

/// Runs every check by opening real counters on this process. Changes nothing on the machine.
Findings examine_machine();
/// Runs the direct engine's checks, which claim no counter and write no register.
std::vector<Finding> examine_direct_engine();

}  // namespace perftally::tool
