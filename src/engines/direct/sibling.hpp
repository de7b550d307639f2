// Watches the core's other hardware thread through /dev/cpu/N/msr. On Sandy Bridge to Haswell,
// events D0 to D3 on one thread leak into the other thread's counter of the same number.
#pragma once

#include <optional>

#include "engines/direct/access.hpp"

namespace perftally::direct {

class SiblingThread {
 public:
  /// On a CPU without the erratum or without SMT, the result reports no activity.
  static Result<SiblingThread> open(int cpu, const pmu_layout& layout, os::Processors& processors);

  /// What the other thread is counting now, and what it has counted since watch().
  [[nodiscard]] pmu_sibling read_state() const;

  /// Clears the other thread's select registers of these counters, where an event has been stopped.
  /// perf writes them anew whenever it starts an event, so they then show any use, however brief.
  void watch(CounterSet counters);

 private:
  SiblingThread(const pmu_layout& layout, os::Processors& processors)
      : layout_(layout), processors_(&processors) {}

  pmu_layout layout_;
  os::Processors* processors_;
  std::optional<os::GuardedDescriptor> device_;
};

}  // namespace perftally::direct
