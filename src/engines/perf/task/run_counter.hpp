// Counts a launched command or running tasks with perf_event, whole or by thread.
#pragma once

#include <memory>

#include "engines/run_counter.hpp"
#include "events/planning/plan.hpp"
#include "os/kernel.hpp"

namespace perftally::perf {

struct TaskOptions {
  /// If both lists are empty, the launched command is counted.
  std::vector<pid_t> threads;
  std::vector<pid_t> processes;
  bool inherit = true;
  bool per_thread = false;
  bool has_intervals = false;
};

/// `kernel` and `machine` must outlive the counter.
std::unique_ptr<RunCounter> open_run_counter(events::Plan plan, TaskOptions options,
                                             os::Kernel& kernel, const events::Machine& machine);

}  // namespace perftally::perf
