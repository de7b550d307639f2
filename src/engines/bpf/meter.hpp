// The bpf engine: one set of counters on each CPU, which a BPF program attributes at each switch.
#pragma once

#include "engines/cpu_meter.hpp"
#include "events/planning/plan.hpp"
#include "os/kernel.hpp"

namespace perftally::bpf {

/// Fails, naming what is missing, without the rights or the kernel's support. It loads no program
/// and makes no map.
Result<void> check_support();

/// `kernel` and `machine` must outlive it.
Result<std::unique_ptr<CpuMeter>> open_cpu_meter(const events::Plan& plan,
                                                 const MeterTarget& target, os::Kernel& kernel,
                                                 const events::Machine& machine);

}  // namespace perftally::bpf
