// Encodings for a core PMU, with the counters that the kernel may place them on.
#pragma once

#include <cstdint>

#include "events/event.hpp"
#include "events/machine/machine.hpp"

namespace perftally::events {

/// Intel's top-down slots, which must lead a group with any of the metric events.
constexpr std::uint64_t slots_config = 0x0400;
constexpr CounterSet slots_counter = fixed_counter(3);
/// Each metric event has a byte of one register. As Linux does, we treat those as counters.
constexpr CounterSet metric_counters = CounterSet{0xff} << 48;

/// Intel's AnyThread: count what both threads of the core do.
constexpr std::uint64_t any_thread_bit = 1 << 21;

bool counts_any_thread(const Machine& machine, const Encoding& encoding);

/// `config` is in the layout of the PMU's event-select register.
Encoding raw_encoding(const Machine& machine, const CorePmu& pmu, std::uint64_t config);

/// An event of PERF_TYPE_HARDWARE or PERF_TYPE_HW_CACHE, which the kernel maps.
Encoding generic_encoding(const Machine& machine, const CorePmu& pmu, std::uint32_t type,
                          std::uint64_t config);

/// An x86 event number in the layout of the register: AMD keeps its high bits apart.
constexpr std::uint64_t x86_event_bits(std::uint64_t event) {
  return (event & 0xff) | (event & 0xf00) << 24;
}

}  // namespace perftally::events
