// The direct engine's checks of kernel settings, and its error messages, each with a fix.
#pragma once

#include "base/result.hpp"
#include "kmod/pmu/layout.h"
#include "os/files/file_tree.hpp"

namespace perftally::direct {

// These read /sys and /proc, and change nothing.

/// The value of sysfs's `rdpmc` file, which only root can read.
std::optional<std::int64_t> read_rdpmc_setting(const os::FileTree& files);
/// Fails unless rdpmc is allowed in every process, at all times.
Result<void> check_rdpmc_setting(const os::FileTree& files);
/// Fails if lockdown or `msr.allow_writes` keeps /dev/cpu/N/msr from being written.
Result<void> check_msr_writes(const os::FileTree& files);
bool watchdog_is_on(const os::FileTree& files);

/// The error for a CPU on which pmu_describe() failed.
Error no_counters(const pmu_layout& layout);
Error registers_ignore_writes();
Error register_faulted(int cpu);
Error locked_down();
Error rdpmc_is_off(const os::FileTree& files);
Error rdpmc_faults();
/// The error for when our kernel module could not reserve the counters.
Error perf_has_the_counters(const os::FileTree& files);
Error no_free_counter(int cpu, const pmu_layout& layout, const os::FileTree& files);
Error needs_extra_register();

}  // namespace perftally::direct
