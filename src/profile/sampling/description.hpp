// What a file says about a session's events and about this machine.
#pragma once

#include <string>

#include "os/files/file_tree.hpp"
#include "perfdata/writing/writer_header.hpp"
#include "profile/sampling/plan.hpp"
#include "profile/sampling/session.hpp"

namespace perftally::sampling {

perfdata::FileDescription describe(const SamplingSession& session, const events::Machine& machine);

/// The kernel and its modules, if the plan samples them. Empty where their addresses are hidden.
std::string kernel_records(const SamplingPlan& plan, const os::FileTree& files);
bool samples_kernel(const SamplingPlan& plan);

/// The target's processes as they are now; for whole CPUs, every process.
std::string process_records(const SamplingPlan& plan, const os::FileTree& files);

}  // namespace perftally::sampling
