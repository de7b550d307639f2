// Finds out which engines can work on this machine, for `assign` to choose from.
#pragma once

#include <span>

#include "engines/assign/assign.hpp"
#include "os/kernel.hpp"

namespace perftally {

/// Fills in all but `untranslatable`. Trying the PMU takes time, so it asks only what could change
/// the assignment of these events.
EngineLimits survey(std::span<const events::Event> events, const EngineDemand& demand,
                    const events::Machine& machine, os::Kernel& kernel);

/// A PMU may be missing, denied, or one that a hypervisor only pretends to have. Empty if it works.
std::string why_no_usable_pmu(const events::Machine& machine, os::Kernel& kernel);

/// Whether a hardware event opens on this thread and passes the self-check. A passing shortage of
/// descriptors or counters does not count against it.
bool hardware_opens(os::Kernel& kernel);

}  // namespace perftally
