// What the translator counts.
#pragma once

#include <cstddef>
#include <cstdint>

namespace perftally::translator {

/// Indexes a EventCounts, and the first slots of a thread's counters.
enum Event : std::uint8_t {
  instructions,
  branches,
  conditional_branches,
  loads,
  stores,
  atomics,
  l1d_misses,
  llc_misses,
  dtlb_misses,
  branch_misses,
  dtlb_store_misses,
};
inline constexpr std::size_t event_count = 11;
/// The first ones follow from an instruction's form. The rest come from models.
inline constexpr std::size_t exact_count = 6;
inline constexpr unsigned modelled_events = (1 << event_count) - (1 << exact_count);
inline constexpr unsigned tlb_events = 1 << dtlb_misses | 1 << dtlb_store_misses;

/// A thread has one counter for each block of code, and this many at most.
inline constexpr std::uint32_t slot_count = 640 << 10;

/// The events in one pass through a block.
struct alignas(8) BlockEvents {
  std::uint8_t of[exact_count];

  /// One instruction, with a bit for each of its events.
  void add(unsigned events) {
    for (std::size_t event = 0; event < exact_count; ++event)
      of[event] = static_cast<std::uint8_t>(of[event] + (events >> event & 1));
  }
};

struct EventCounts {
  std::uint64_t of[event_count];

  /// Wraps on purpose: a counter that takes back part of a block is below zero.
  void add(std::uint64_t passes, const BlockEvents& weight) {
#pragma GCC unroll 6  // Else it is a loop through memory, at a third of the speed.
    for (std::size_t event = 0; event < exact_count; ++event)
      of[event] += passes * weight.of[event];
  }

  /// With a bit for each Event.
  void add_to_each(std::uint64_t passes, unsigned events) {
    for (; events != 0; events &= events - 1) of[__builtin_ctz(events)] += passes;
  }

  void add(const EventCounts& other) {
    for (std::size_t event = 0; event < event_count; ++event) of[event] += other.of[event];
  }
};

}  // namespace perftally::translator
