// The core's other thread, as the msr route sees it, on CPUs where that can corrupt our counters.
#pragma once

#include <array>

#include "engines/direct/access.hpp"
#include "os/descriptor.hpp"

namespace perftally::direct {

class Sibling {
 public:
  /// Where there is no such erratum or thread, the result finds nothing.
  static Result<Sibling> open(int cpu, const pmu_layout& layout, os::Processors& processors);

  /// What it is counting now.
  [[nodiscard]] pmu_sibling look() const;

  /// Notes the registers of its counters with these numbers.
  void watch(CounterSet counters);
  /// Those of `counters` on which it may have run a leaking event since watch(). perf moves events
  /// on and off at any time, but leaves a counter's select and count behind.
  [[nodiscard]] CounterSet used_since(CounterSet counters) const;

 private:
  struct Registers {
    std::uint64_t select = 0;
    std::uint64_t count = 0;

    bool operator==(const Registers&) const = default;
  };

  Sibling(const pmu_layout& layout, os::Processors& processors)
      : layout_(layout), processors_(&processors) {}
  [[nodiscard]] std::uint64_t read(std::uint32_t address) const;
  [[nodiscard]] Registers registers_of(unsigned counter) const;

  pmu_layout layout_;
  os::Processors* processors_;
  os::Descriptor device_;
  std::array<Registers, PMU_LEAKY_COUNTERS> watched_{};
};

}  // namespace perftally::direct
