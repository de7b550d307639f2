// Provides the bpf engine's per-CPU groups of counters. If another perftally process already has
// the same group open, that group is borrowed.
#pragma once

#include <span>

#include "engines/bpf/descriptor_sharing.hpp"
#include "events/planning/plan.hpp"
#include "os/kernel.hpp"

namespace perftally::bpf {

class SharedCounters {
 public:
  explicit SharedCounters(os::Kernel& kernel) : kernel_(kernel) {}

  /// Splits the groups that could never be scheduled on `cpus`, and sorts each group's members so
  /// that processes with the same events get identical groups.
  events::Plan fit(events::Plan plan, const os::CpuList& cpus, const events::Machine& machine);
  /// Implements perf_event::GroupLender. Opens the group if no other process has it.
  GroupDescriptors lend(std::span<const perf_event_attr> members, int cpu);
  /// Call this after fit() or lend(), to let other processes open counters again.
  void end_opening() { sharing_.end_opening(); }
  /// Drops the groups of a CPU that has been offline, since such groups never count again.
  void forget(int cpu);

  std::set<std::string> take_notes() { return sharing_.take_notes(); }

 private:
  bool borrow(std::span<const perf_event_attr> members, int cpu);
  GroupDescriptors open(std::span<const perf_event_attr> members, int cpu);

  os::Kernel& kernel_;
  DescriptorSharing sharing_;
};

}  // namespace perftally::bpf
