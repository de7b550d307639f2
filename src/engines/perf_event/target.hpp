// Which threads a set of perf_event counters counts, on which CPUs, and from when.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "os/cpu_list.hpp"

namespace perftally::perf_event {

/// Which of the tasks that a counted thread creates are counted too.
enum class Inherit { nothing, threads, threads_and_processes };

enum class Start { now, on_exec, on_request };

/// A thread id that stands for everything that runs on a CPU.
constexpr pid_t any_thread = -1;

struct CounterTarget {
  std::vector<pid_t> threads;    ///< 0 is the calling thread.
  std::vector<pid_t> processes;  ///< Each stands for all the threads that it has now.
  Inherit inherit = Inherit::nothing;
  Start start = Start::now;
  /// The CPUs that the target can run on, or empty for all. Core PMUs of other CPUs are skipped.
  os::CpuList cpus;
  /// If not empty, each of these CPUs gets its own counter, which counts only there.
  os::CpuList tied_to;
  std::optional<int> cgroup;  ///< A cgroup's open directory. Restricts `any_thread` to it.
  bool user_reads = false;    ///< Request user-space reads of the counters (rdpmc).
  bool report_exits = false;  ///< Inherited counters report each thread's counts when it exits.

  /// Whether one read(2) returns a whole group. The kernel may refuse that for inherited counters
  /// while a child forks or exits.
  [[nodiscard]] bool reads_groups() const { return inherit == Inherit::nothing; }
};

}  // namespace perftally::perf_event
