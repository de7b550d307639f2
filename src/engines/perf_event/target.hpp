// Whom a session counts, and from when.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "os/cpu_list.hpp"

namespace perftally::perf_event {

/// Which of the tasks that a counted thread creates are counted with it.
enum class Inherit { nothing, threads, threads_and_processes };

enum class Start { now, on_exec, on_request };

/// In place of a thread: all that runs on a CPU.
constexpr pid_t any_thread = -1;

struct CounterTarget {
  std::vector<pid_t> threads;    ///< 0 is the calling thread.
  std::vector<pid_t> processes;  ///< Each stands for all the threads that it has now.
  Inherit inherit = Inherit::nothing;
  Start start = Start::now;
  /// Where the target can run; empty is anywhere. Core PMUs of other CPUs are left out.
  os::CpuList cpus;
  /// Not empty: a counter for each of these CPUs, which counts only while the target is on it.
  os::CpuList tied_to;
  std::optional<int> cgroup;  ///< Narrows any_thread to the cgroup whose directory this is.
  bool user_reads = false;    ///< Ask for the right to read the counters from user space.
  bool report_exits = false;  ///< Have inherited counters report each thread's counts at its exit.

  /// The kernel may refuse to read an inherited group as one while a child forks or exits.
  [[nodiscard]] bool reads_groups() const { return inherit == Inherit::nothing; }
};

}  // namespace perftally::perf_event
