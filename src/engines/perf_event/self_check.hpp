// Checks that the PMU counts correctly, by counting a loop whose counts are known.
//
// In a VM a counter can open, run and still count nothing, because the hypervisor filters events or
// only emulates the registers. Each check runs once in a process, and takes tens of microseconds.
#pragma once

#include <string>

#include "events/planning/plan.hpp"
#include "os/kernel.hpp"

namespace perftally::perf_event {

/// Why a core event failed the check. Empty if it did not fail.
std::string why_miscounted(const events::Encoding& encoding, os::Kernel& kernel,
                           const events::Machine& machine);

/// Marks the events that fail as unavailable, and removes them from their groups. Sets `unproven`
/// on an event that the PMU may lack and that has not been seen to count.
void check_events(events::Plan& plan, os::Kernel& kernel, const events::Machine& machine);

}  // namespace perftally::perf_event
