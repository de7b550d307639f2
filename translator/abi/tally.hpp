// The events that the translator counts, and sums of them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace perftally::translator {

/// Indexes an EventCounts, and the first slots of a thread's counters.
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
/// The first events are exact: they follow from the instruction itself. The others are modelled.
inline constexpr std::size_t exact_count = 6;
inline constexpr unsigned modelled_events = (1 << event_count) - (1 << exact_count);
inline constexpr unsigned tlb_events = 1 << dtlb_misses | 1 << dtlb_store_misses;

/// The most blocks that the code cache can hold. A thread has one counter for each.
inline constexpr std::uint32_t slot_count = 640 << 10;

/// The events of one execution of a block.
struct alignas(8) BlockEvents {
  std::uint8_t of[exact_count];

  /// Adds one instruction. `events` has a bit for each of its events.
  void add(unsigned events) {
    // Adds all at once: the product has bit N of `events` at the bottom of its byte N.
    const std::uint64_t ones = (events % (1U << exact_count)) * 0x8'1020'4081ULL & 0x0101'0101'0101;
    std::uint64_t sums = 0;
    __builtin_memcpy(&sums, this, sizeof sums);
    sums += ones;
    __builtin_memcpy(this, &sums, sizeof sums);
  }
};

struct EventCounts {
  std::uint64_t of[event_count];

  /// Adds `passes` executions of a block. A negative correction wraps, on purpose.
  void add(std::uint64_t passes, const BlockEvents& block) {
#pragma GCC unroll 6  // Otherwise the sums stay in memory, at a third of the speed.
    for (std::size_t event = 0; event < exact_count; ++event) of[event] += passes * block.of[event];
  }

  /// Adds `passes` to each Event that has a bit in `events`.
  void add_to_each(std::uint64_t passes, unsigned events) {
    for (; events != 0; events &= events - 1) of[__builtin_ctz(events)] += passes;
  }

  void add(const EventCounts& other) {
    for (std::size_t event = 0; event < event_count; ++event) of[event] += other.of[event];
  }
};

}  // namespace perftally::translator
