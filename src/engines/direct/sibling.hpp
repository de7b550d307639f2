// Watches the core's other hardware thread through /dev/cpu/N/msr. On Sandy Bridge to Haswell,
// events D0 to D3 on one thread leak into the other thread's counter of the same number.
#pragma once

#include <array>

#include "engines/direct/access.hpp"
#include "os/descriptor.hpp"

namespace perftally::direct {

class SiblingThread {
 public:
  /// On a CPU without the erratum or without SMT, the result reports no activity.
  static Result<SiblingThread> open(int cpu, const pmu_layout& layout, os::Processors& processors);

  /// What the other thread is counting now.
  [[nodiscard]] pmu_sibling read_state() const;

  /// Records the other thread's registers for these counters.
  void watch(CounterSet counters);
  /// The subset of `counters` on which the other thread may have run a leaking event since watch().
  /// perf schedules events in and out at any time, but the registers still show that they ran.
  [[nodiscard]] CounterSet used_since(CounterSet counters) const;

 private:
  struct Registers {
    std::uint64_t select = 0;
    std::uint64_t count = 0;

    bool operator==(const Registers&) const = default;
  };

  SiblingThread(const pmu_layout& layout, os::Processors& processors)
      : layout_(layout), processors_(&processors) {}
  [[nodiscard]] std::uint64_t read(std::uint32_t address) const;
  [[nodiscard]] Registers registers_of(unsigned counter) const;

  pmu_layout layout_;
  os::Processors* processors_;
  os::Descriptor device_;
  std::array<Registers, PMU_LEAKY_COUNTERS> watched_{};
};

}  // namespace perftally::direct
