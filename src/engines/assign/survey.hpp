// Finds out which engines can work on this machine, for `assign` to choose from.
#pragma once

#include <span>

#include "engines/assign/assign.hpp"
#include "os/kernel.hpp"

namespace perftally {

/// Fills in every field but `untranslatable`. Testing the PMU takes time, so this runs only the
/// tests that could change the assignment of these events.
EngineLimits survey(std::span<const events::Event> events, const EngineDemand& demand,
                    const events::Machine& machine, os::Kernel& kernel);

/// Why the PMU is unusable: missing, denied, or faked by a hypervisor. Empty if the PMU works.
std::string why_no_usable_pmu(const events::Machine& machine, os::Kernel& kernel);

/// Whether a hardware event opens on this thread and passes the self-check. A temporary shortage of
/// descriptors or counters is not treated as a failure.
bool hardware_opens(os::Kernel& kernel);

}  // namespace perftally
