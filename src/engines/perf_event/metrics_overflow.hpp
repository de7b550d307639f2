// Warns of a bug in Linux before 6.15: while PEBS sampling runs on the same CPU, an overflow of
// Intel's PERF_METRICS register can be lost, which corrupts the top-down metrics.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "events/planning/plan.hpp"

namespace perftally::perf_event {

/// The warning, or empty if the CPU or kernel is not affected. `release` is what `uname -r` prints.
std::optional<std::string> metrics_overflow_warning(const events::Machine& machine,
                                                    std::string_view release);
/// The same warning, for the kernel release that `machine` runs.
std::optional<std::string> metrics_overflow_warning(const events::Machine& machine);

/// Whether this process or an ancestor has a sampling ring buffer mapped. The kernel does not show
/// whether the sampler uses PEBS, but samplers do by default.
bool runs_under_a_sampler(const os::FileTree& files);

/// Adds the warning to `plan.notes` if the plan has top-down events and we run under a sampler.
void warn_of_lost_overflows(events::Plan& plan, const events::Machine& machine);

}  // namespace perftally::perf_event
