// Uses a command's resource usage, from wait4, to check the counters and to replace denied ones.
#pragma once

#include <sys/resource.h>

#include "engines/counted_event.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

/// For a command that was counted whole, with its children. Amends `result.total.counts`:
/// - counts that the kernel cut off at a privileged exec become unavailable, or partial;
/// - denied counts that `usage` has are taken from there. Those include the exec itself and the
///   exit, so they are flagged `perturbed`;
/// - user_time and system_time get their values.
void apply_resource_usage(RunResult& result, const std::vector<CountedEvent>& events,
                          const std::string& program, const rusage& usage);

/// Gives duration_time its value.
void apply_elapsed_time(std::span<Count> counts, const std::vector<CountedEvent>& events,
                        std::uint64_t elapsed_ns);

}  // namespace perftally::tool
