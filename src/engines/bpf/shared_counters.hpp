// Groups of counters on single CPUs, borrowed from other perftally processes where they have them.
#pragma once

#include <span>

#include "engines/bpf/exchange.hpp"
#include "events/planning/plan.hpp"
#include "os/kernel.hpp"

namespace perftally::bpf {

class SharedCounters {
 public:
  explicit SharedCounters(os::Kernel& kernel) : kernel_(kernel) {}

  /// Splits the groups that would never run on `cpus`, and orders members as other processes do.
  events::Plan fit(events::Plan plan, const os::CpuList& cpus, const events::Machine& machine);
  /// A perf::GroupLender. It opens the group itself if nobody has it.
  GroupDescriptors lend(std::span<const perf_event_attr> members, int cpu);
  /// Lets other processes open counters again, after fit() or lend().
  void end_turn() { exchange_.end_turn(); }
  /// The CPU has been offline, so its counters are of no more use.
  void forget(int cpu);

  std::vector<std::string> take_notes() { return exchange_.take_notes(); }

 private:
  bool borrow(std::span<const perf_event_attr> members, int cpu);
  GroupDescriptors open(std::span<const perf_event_attr> members, int cpu);

  os::Kernel& kernel_;
  Exchange exchange_;
};

}  // namespace perftally::bpf
