// Tries a plan's groups on the real PMU, and splits those that would never be scheduled.
#pragma once

#include "events/machine/machine.hpp"
#include "events/planning/plan.hpp"
#include "os/kernel.hpp"

namespace perftally::perf_event {

/// The kernel accepts any group that fits an empty PMU. With a counter held by the NMI watchdog
/// or a pinned event, such a group opens and then never runs. Groups that will count whole
/// `cpus` are tried on one of those, and others on the calling thread.
void split_until_schedulable(events::Plan& plan, os::Kernel& kernel, const events::Machine& machine,
                             const os::CpuList& cpus = {});

}  // namespace perftally::perf_event
