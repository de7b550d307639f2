// The warning that Linux can lose an overflow of Intel's PERF_METRICS beside PEBS sampling.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "events/planning/plan.hpp"

namespace perftally::perf_event {

/// For whoever has top-down counts and precise sampling on one CPU. Empty where that is safe.
/// `release` is as `uname -r` prints it.
std::optional<std::string> metrics_overflow_warning(const events::Machine& machine,
                                                    std::string_view release);
/// The same for the machine's own kernel.
std::optional<std::string> metrics_overflow_warning(const events::Machine& machine);

/// Whether this process or one above it has a ring for samples. The kernel does not tell whether
/// they are precise, but they are by default where PEBS exists.
bool runs_under_a_sampler(const os::FileTree& files);

/// Adds the warning to the notes of a plan that has top-down events, under a sampler.
void warn_of_lost_overflows(events::Plan& plan, const events::Machine& machine);

}  // namespace perftally::perf_event
