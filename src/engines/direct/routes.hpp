// The two kinds of PmuAccess.
#pragma once

#include "engines/direct/access.hpp"
#include "os/descriptor.hpp"

namespace perftally::direct {

/// `device` is our module's.
Result<std::unique_ptr<PmuAccess>> open_through_module(os::Descriptor device, int cpu,
                                                       os::Processors& processors);
/// `device` is /dev/cpu/N/msr. The calling thread must be on that CPU.
Result<std::unique_ptr<PmuAccess>> open_through_msr(os::Descriptor device, int cpu,
                                                    os::Processors& processors);

std::string msr_device_of(int cpu);

/// By CPUID alone, for the CPU that the caller is on.
pmu_layout describe_here(os::Processors& processors);

}  // namespace perftally::direct
