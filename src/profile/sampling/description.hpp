// Describes the state when sampling begins: the events and the machine for the file's header, and
// synthesized records for the threads and mappings that already exist.
#pragma once

#include <string>

#include "perfdata/writing/writer_header.hpp"
#include "profile/sampling/session.hpp"

namespace perftally::sampling {

perfdata::FileDescription describe(const SamplingSession& session, const events::Machine& machine);

/// Mapping records for the kernel and its modules. Empty if they are not sampled, or are hidden.
std::string kernel_records(const SamplingPlan& plan, const os::FileTree& files);
bool samples_kernel(const SamplingPlan& plan);

/// Thread and mapping records for the target's processes, or for all processes when sampling CPUs.
std::string process_records(const SamplingPlan& plan, const os::FileTree& files);

}  // namespace perftally::sampling
