// Splits counts by thread on any kernel, by opening counters on each thread as it appears.
// That is a moment after it has started, so its counts are flagged `partial`.
#pragma once

#include <memory>

#include "engines/perf/task/thread_splitter.hpp"

namespace perftally::perf {

/// What the command's own session should count beside a follower: all of `plan` if the PMU has
/// room for it twice, and else none of the hardware events. Taking turns would spoil both.
events::Plan plan_beside_follower(events::Plan plan, const events::Machine& machine);

/// `command` is the target of the command's own session: a process that has not yet run.
/// `plan` and `machine` must outlive the splitter.
Result<std::unique_ptr<ThreadSplitter>> split_by_following(const events::Plan& plan,
                                                           const perf_event::CounterTarget& command,
                                                           os::Kernel& kernel,
                                                           const events::Machine& machine);

}  // namespace perftally::perf
