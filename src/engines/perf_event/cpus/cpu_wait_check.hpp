// Detects a fault in the times of a cgroup's hardware events, before Linux 6.2.
//
// Those kernels keep a CPU's hardware and software events in two lists. When the CPU leaves a
// cgroup they stop one list and then the other, and book the microsecond between as time in which
// the first list waited for a counter. Scaling by that time gives too high a count. The software
// list goes first, where the wait does no harm, unless another program had it in use before us.
//
// So we keep a software event of our own. If it shows no such wait although the cgroup's tasks were
// switched out, the hardware events went first.
#pragma once

#include "engines/perf_event/opener.hpp"
#include "os/cgroups.hpp"

namespace perftally::perf_event {

class FalseWaitCheck {
 public:
  /// Whether this kernel has the fault, and these counters of `cgroup` could suffer from it.
  static bool is_needed(const Layout& layout, const os::Cgroup& cgroup, const os::FileTree& files);
  /// Call it once the hardware events are enabled. `cgroup` is its open directory.
  static Result<FalseWaitCheck> open(int cpu, int cgroup, os::Kernel& kernel,
                                     const events::Machine& machine);

  /// Ends an interval.
  void read(os::Kernel& kernel);
  /// Whether false waits may have raised the estimate of that interval's `usage` by over 0.1%.
  [[nodiscard]] bool may_inflate(const Usage& usage) const;

 private:
  os::Descriptor switches_;
  Reading total_;
  std::uint64_t most_false_ns_ = 0;
};

}  // namespace perftally::perf_event
