// Fills in a Machine whose `files` and `origin` are set.
#pragma once

#include <span>

#include "events/machine/machine.hpp"
#include "os/cpuid.hpp"

namespace perftally::events {

/// With no `dump`, asks the CPU that we run on.
void describe_x86(Machine& machine, std::span<const os::DumpedCpu> dump);
void describe_arm(Machine& machine);

}  // namespace perftally::events
