// The interface of the perf and bpf engines for counting by CPU and cgroup (`stat -a`, `serve`).
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engines/counted_event.hpp"
#include "os/cgroups.hpp"
#include "os/cpu_list.hpp"

namespace perftally {

/// The kernel's shortest multiplexing interval. An event that ran for less saw only the start or
/// the end of a cgroup's work, which says little about the rest.
constexpr std::uint64_t shortest_whole_turn_ns = 1'000'000;

struct MeterTarget {
  os::CpuList cpus;  ///< Empty means all, including any that come online later.
  /// Each cgroup gets its own counts, which include those of its descendants.
  std::optional<os::CgroupSelection> cgroups;

  // Only the bpf engine uses these. It counts just the listed tasks, as one sum.
  std::vector<pid_t> processes;
  std::vector<pid_t> threads;
  bool inherit = true;     ///< Also count the threads and processes that they start.
  bool from_exec = false;  ///< `processes` is a command waiting to exec. Count from the exec.
};

/// What one cgroup, or else the whole target, did on one CPU between two reads.
struct Slice {
  int cpu = 0;
  std::string cgroup;  ///< Empty unless the target has cgroups.
  /// One usage per event, after checked(). Empty where the event does not apply: on a CPU outside
  /// an uncore PMU's mask, or on a type of core that lacks it. All zeros if the cgroup did not run.
  std::vector<std::optional<Usage>> usages;
  /// The CPU went offline or the cgroup vanished. If either comes back, its slices start again.
  bool last = false;
};

/// One read of all the counters.
struct Sweep {
  std::vector<Slice> slices;    ///< One for each CPU of each cgroup, by cgroup and then by CPU.
  std::uint64_t before_ns = 0;  ///< The monotonic clock before the first read, and after the last.
  std::uint64_t after_ns = 0;
  /// CPUs and cgroups that appeared since the last read, and are counted from this read on. Their
  /// usages are zeros, because what they did until now is unknown. A newcomer that is marked `last`
  /// has already gone, and was never counted.
  std::vector<Slice> newcomers;
  std::vector<std::string> notes;  ///< Notes for the user. No note is repeated in a later sweep.
};

/// A meter counts from when it is opened. It cannot be stopped, since other processes may share its
/// counters. To leave a period out, discard that period's sweep.
class CpuMeter {
 public:
  CpuMeter() = default;
  CpuMeter(const CpuMeter&) = delete;
  CpuMeter& operator=(const CpuMeter&) = delete;
  virtual ~CpuMeter() = default;

  /// An event is unavailable here only if no CPU can count it.
  [[nodiscard]] virtual const std::vector<CountedEvent>& events() const = 0;
  /// What was counted since the last read. It also starts counting new CPUs and cgroups.
  virtual Sweep read() = 0;
};

}  // namespace perftally
