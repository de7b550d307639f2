// From -C and --for-each-cgroup to what a CpuMeter is to count.
#pragma once

#include "engines/cpu_meter.hpp"

namespace perftally::tool {

/// `cpus` and `cgroups` are empty without their flags. Fails if a CPU is not online, or if the
/// list of cgroups is malformed. That list need not match anything.
Result<MeterTarget> meter_target(const os::CpuList& cpus, const std::string& cgroups,
                                 const os::FileTree& files);

}  // namespace perftally::tool
