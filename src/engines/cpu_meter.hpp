// Counting by CPU: what the perf and bpf engines offer to `stat -a` and to `serve`.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engines/counted_event.hpp"
#include "os/cgroups.hpp"
#include "os/cpu_list.hpp"

namespace perftally {

/// The kernel gives no event a turn at a counter that is shorter. An event that ran for less saw
/// just the start or the end of a cgroup's work, which says little about the rest.
constexpr std::uint64_t shortest_whole_turn_ns = 1'000'000;

struct MeterTarget {
  os::CpuList cpus;  ///< Empty: all, those that come online later too.
  /// Each is counted by itself, with all that is nested in it.
  std::optional<os::CgroupSelection> cgroups;

  // The bpf engine alone can count only these tasks, together.
  std::vector<pid_t> processes;
  std::vector<pid_t> threads;
  bool inherit = true;     ///< And the threads and processes that they start.
  bool from_exec = false;  ///< `processes` is a command that waits to exec, and counts from there.
};

/// What one cgroup, or else the whole target, did on one CPU between two reads.
struct Slice {
  int cpu = 0;
  std::string cgroup;  ///< Empty unless the target has cgroups.
  /// For each event, already checked. Empty where the event does not belong: on a CPU outside an
  /// uncore PMU's mask, or on a type of core that lacks it. All zeros if the cgroup did not run.
  std::vector<std::optional<Usage>> usages;
  /// Its CPU went offline or its cgroup vanished. Should that come back, its slices begin again.
  bool last = false;
};

struct Sweep {
  std::vector<Slice> slices;    ///< One for each CPU of each cgroup, by cgroup and then by CPU.
  std::uint64_t before_ns = 0;  ///< The monotonic clock before the first read, and after the last.
  std::uint64_t after_ns = 0;
  /// Those that are counted from this read on, but were there before it: a CPU that came online, or
  /// a cgroup that the perf engine found. Their usages are zeros, and what they did is unknown.
  /// Those marked `last` are gone again, and were never counted.
  std::vector<Slice> newcomers;
  std::vector<std::string> notes;  ///< What the user should be told. Each comes only once.
};

/// It counts from when it is opened, and cannot be stopped, since others may share its counters.
/// To leave a time out, drop its sweep.
class CpuMeter {
 public:
  CpuMeter() = default;
  CpuMeter(const CpuMeter&) = delete;
  CpuMeter& operator=(const CpuMeter&) = delete;
  virtual ~CpuMeter() = default;

  /// An event is unavailable here only if no CPU can count it.
  [[nodiscard]] virtual const std::vector<CountedEvent>& events() const = 0;
  /// What was counted since the last read. It also takes up new CPUs and cgroups.
  virtual Sweep read() = 0;
};

}  // namespace perftally
