// Detects a bug of Linux before 6.2 that inflates the scaled counts of a cgroup's hardware events.
//
// Those kernels keep a CPU's hardware and software events in two lists. When the CPU leaves a
// cgroup, they stop one list and then the other. The microsecond in between is recorded as time in
// which the first list was enabled but not running, as if it had been multiplexed. Normally the
// software list is first, which is harmless, but it is second if another program used it before us.
//
// So we open one software event. If its times show no such gap although the cgroup's tasks were
// switched out, the hardware events have the gap instead.
#pragma once

#include "engines/perf_event/opener.hpp"
#include "os/cgroups.hpp"

namespace perftally::perf_event {

class CgroupTimeCheck {
 public:
  /// Whether this kernel has the bug, and these counters of `cgroup` could be affected.
  static bool is_needed(const Layout& layout, const os::Cgroup& cgroup, const os::FileTree& files);
  /// Call this once the hardware events are enabled. `cgroup` is the cgroup's open directory.
  static Result<CgroupTimeCheck> open(int cpu, int cgroup, os::Kernel& kernel,
                                      const events::Machine& machine);

  /// Ends an interval.
  void read(os::Kernel& kernel);
  /// Whether the bug may have raised that interval's scaled `usage` by more than 0.1%.
  [[nodiscard]] bool may_inflate(const Usage& usage) const;

 private:
  os::Descriptor switches_;
  Reading total_;
  std::uint64_t most_false_ns_ = 0;
};

}  // namespace perftally::perf_event
