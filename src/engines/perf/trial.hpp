// Tries a plan's groups on the real PMU, and splits those that would never be scheduled.
#pragma once

#include "events/machine.hpp"
#include "events/plan.hpp"
#include "os/kernel.hpp"

namespace perftally::perf {

/// The kernel accepts any group that fits an empty PMU. With a counter held by the NMI watchdog
/// or a pinned event, such a group opens and then never runs.
void split_until_schedulable(events::Plan& plan, os::Kernel& kernel,
                             const events::Machine& machine);

}  // namespace perftally::perf
