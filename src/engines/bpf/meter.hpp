// The bpf engine. It keeps one set of counters on each CPU, however many cgroups or tasks are
// measured. At each context switch, a BPF program charges the counts since the last switch to the
// cgroup or task that ran.
#pragma once

#include "engines/cpu_meter.hpp"
#include "events/planning/plan.hpp"
#include "os/kernel.hpp"

namespace perftally::bpf {

/// Fails with the cause if a capability or a kernel feature is missing. Loads no BPF program.
Result<void> check_support();

/// `kernel` and `machine` must outlive the meter.
Result<std::unique_ptr<CpuMeter>> open_cpu_meter(const events::Plan& plan,
                                                 const MeterTarget& target, os::Kernel& kernel,
                                                 const events::Machine& machine);

}  // namespace perftally::bpf
