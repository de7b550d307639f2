// Turns -C and --for-each-cgroup into the target of a CpuMeter.
#pragma once

#include "engines/cpu_meter.hpp"

namespace perftally::tool {

/// `cpus` and `cgroups` are empty if their flags were not given. Fails if a CPU is not online, or
/// if the list of cgroups is malformed. That list need not match anything.
Result<MeterTarget> meter_target(const os::CpuList& cpus, const std::string& cgroups,
                                 const os::FileTree& files);

}  // namespace perftally::tool
