// Records for the threads and mappings that were there before sampling began.
#pragma once

#include <string>

#include "os/files/file_tree.hpp"
#include "profile/sampling/plan.hpp"

namespace perftally::sampling {

/// The kernel and its modules, if the plan samples them. Empty where their addresses are hidden.
std::string kernel_records(const Plan& plan, const os::FileTree& files);
bool samples_kernel(const Plan& plan);

/// The target's processes as they are now; for whole CPUs, every process.
std::string process_records(const Plan& plan, const os::FileTree& files);

}  // namespace perftally::sampling
