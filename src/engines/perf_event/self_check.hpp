// Checks that the PMU counts rightly, before anything that it says is believed.
//
// In a VM a counter can open, run and count nothing: the hypervisor filters events, or emulates
// the registers only. Each check is made once in a process, and takes some tens of microseconds.
#pragma once

#include <string>

#include "events/planning/plan.hpp"
#include "os/kernel.hpp"

namespace perftally::perf_event {

/// How the reason of an event that failed begins.
constexpr std::string_view failed_self_check = "failed the self-check";

/// Why a core event counts wrongly here, by the known loop. Empty if nothing is known against it.
std::string why_miscounted(const events::Encoding& encoding, os::Kernel& kernel,
                           const events::Machine& machine);

/// Makes the events that fail a check unavailable, and takes them out of their groups. Marks as
/// `unproven` those that the PMU may lack and that no check has seen counting.
void check_events(events::Plan& plan, os::Kernel& kernel, const events::Machine& machine);

}  // namespace perftally::perf_event
