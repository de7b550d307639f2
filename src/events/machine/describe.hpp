// Fills in a Machine from CPUID or from sysfs. The caller has set its `files` and `origin`.
#pragma once

#include <span>

#include "events/machine/machine.hpp"
#include "os/cpuid.hpp"

namespace perftally::events {

/// If `dump` is empty, this runs CPUID on the calling CPU.
void describe_x86(Machine& machine, std::span<const os::DumpedCpu> dump);
void describe_arm(Machine& machine);
void read_watchdog(Machine& machine);

}  // namespace perftally::events
