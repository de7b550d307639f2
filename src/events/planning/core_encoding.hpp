// Builds Encodings for a core PMU, including which hardware counters can count each event.
#pragma once

#include <cstdint>

#include "events/event.hpp"

namespace perftally::events {

/// Intel's `slots` event. It must lead every group that has a PERF_METRICS event.
constexpr std::uint64_t slots_config = 0x0400;
constexpr CounterSet slots_counter = fixed_counter(3);
/// Pseudo counters for the eight fields of PERF_METRICS, numbered as in Linux.
constexpr CounterSet metric_counters = CounterSet{0xff} << 48;

/// Intel's AnyThread: count what both threads of the core do.
constexpr std::uint64_t any_thread_bit = 1 << 21;

bool counts_any_thread(const Machine& machine, const Encoding& encoding);

/// `config` has the bit layout of the PMU's event-select register.
Encoding raw_encoding(const Machine& machine, const CorePmu& pmu, std::uint64_t config);

/// `type` is PERF_TYPE_HARDWARE or PERF_TYPE_HW_CACHE, for which the kernel chooses the code.
Encoding generic_encoding(const Machine& machine, const CorePmu& pmu, std::uint32_t type,
                          std::uint64_t config);

/// An event that has a generic_encoding() for each of the machine's core PMUs.
Event generic_event(const Machine& machine, std::string_view name, std::uint32_t type,
                    std::uint64_t config);

/// An x86 event number as bits of the event-select register. AMD puts bits 8-11 at 32-35.
constexpr std::uint64_t x86_event_bits(std::uint64_t event) {
  return (event & 0xff) | (event & 0xf00) << 24;
}

}  // namespace perftally::events
