// Counts whole CPUs and cgroups with one perf_event for each.
#pragma once

#include "engines/cpu_meter.hpp"
#include "events/planning/plan.hpp"
#include "os/kernel.hpp"

namespace perftally::perf {

/// Fails without permission or descriptors. `kernel` and `machine` must outlive the meter.
Result<std::unique_ptr<CpuMeter>> open_cpu_meter(const events::Plan& plan,
                                                 const MeterTarget& target, os::Kernel& kernel,
                                                 const events::Machine& machine);

}  // namespace perftally::perf
