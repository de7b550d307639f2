// Splits counts by thread on any kernel, by opening counters on each thread as it appears.
// The thread has then already run for a moment, so its counts are flagged `partial`.
#pragma once

#include <memory>

#include "engines/perf/task/thread_splitter.hpp"

namespace perftally::perf {

/// The plan for the command's own session, which runs beside the sessions of the threads. It drops
/// the hardware events unless the PMU has room for them twice, since multiplexing would spoil both
/// counts.
events::Plan plan_beside_follower(events::Plan plan, const events::Machine& machine);

/// `command` is the target of the command's own session: a process that has not yet run.
/// `plan` and `machine` must outlive the splitter.
Result<std::unique_ptr<ThreadSplitter>> split_by_following(const events::Plan& plan,
                                                           const perf_event::CounterTarget& command,
                                                           os::Kernel& kernel,
                                                           const events::Machine& machine);

}  // namespace perftally::perf
