// Tests a plan's groups on the real PMU, and splits those that the kernel would never schedule.
#pragma once

#include "events/machine/machine.hpp"
#include "events/planning/plan.hpp"
#include "os/kernel.hpp"

namespace perftally::perf_event {

/// The kernel accepts any group that would fit an empty PMU. If the NMI watchdog or a pinned event
/// holds a counter, such a group may open and then never run. The test runs on one of `cpus`, or on
/// the calling thread if `cpus` is empty.
void split_until_schedulable(events::Plan& plan, os::Kernel& kernel, const events::Machine& machine,
                             const os::CpuList& cpus = {});

}  // namespace perftally::perf_event
