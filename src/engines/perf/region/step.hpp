// The structures that the perf engine's assembly stubs read and write.
//
// The stubs only copy values. All arithmetic is left to the decoder.
#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <cstdint>

#include "engines/perf/region/step_layout.h"
#include "engines/region_record.hpp"

namespace perftally::perf {

struct TopdownStep;

/// Tells the stubs to read one counter or group at each edge. Steps nest: the first in the array
/// starts last and stops first. In a forked child all steps are zeroed, and the stubs do nothing.
struct ReadStep {
  const perf_event_mmap_page* page;  ///< If null, the step always uses read(2).
#ifdef __aarch64__
  const void* stop_table;  ///< perftally_perf_stop_table.
#else
  const TopdownStep* topdown;         ///< For the top-down stubs, on the innermost step.
#endif
  std::uint64_t* const* record;  ///< Where to find the record that is being filled.
  std::uint64_t start_read;      ///< Byte offsets in that record.
  std::uint64_t stop_read;
  std::int32_t fd;
  std::uint32_t read_size;
  /// A batch is a list of read(2) calls that runs in the same order at both edges. Each counter
  /// then sees the same number of the other reads, so all have the same bias.
  const ReadStep* next_in_batch;
  /// The low half of the event's id. A program may close our descriptors and reuse their numbers,
  /// so a batch is read only if its first descriptor still has this id.
  std::uint32_t event_id;
  std::uint8_t has_inner;
  std::uint8_t has_outer;
};

/// Makes the innermost step read Intel's top-down registers too. That step's own page belongs to
/// the reference counter (see topdown.hpp), and its lock covers the whole group.
struct TopdownStep {
  const perf_event_mmap_page* slots_page;
  const perf_event_mmap_page* metrics_page;
  const ReadStep* outermost;  ///< The outermost non-top-down step, for the ordinary stubs.
};

/// What a stub writes for one step at one edge: a consistent copy of the mmap page and the hardware
/// counter. If `index` is 0, the stub used read(2). Then only `result` is set, and the data follows
/// this structure.
struct [[gnu::may_alias]] RawRead {
  std::uint64_t result;  ///< The hardware counter, or what read(2) returned.
  std::uint32_t lock;
  std::uint32_t index;
  std::int64_t offset;
  std::uint64_t enabled_ns;
  std::uint64_t running_ns;
  std::uint64_t capabilities;
  std::uint16_t width;
  std::uint16_t time_shift;
  std::uint32_t time_mult;
  std::uint64_t time_offset;
  std::uint64_t time_cycles;
  std::uint64_t time_mask;
  std::uint64_t ticks;  ///< The TSC, or Arm's virtual counter.

  [[nodiscard]] unsigned unused_bits() const { return (64U - width) % 64U; }
  /// How far the hardware counter went from one value to a later one, across any wrap.
  [[nodiscard]] std::uint64_t distance(std::uint64_t from, std::uint64_t to) const {
    return (to - from) << unused_bits() >> unused_bits();
  }
};

inline const RawRead& read_at(const std::uint64_t* words, std::size_t offset = 0) {
  return *reinterpret_cast<const RawRead*>(words + offset);
}

constexpr std::size_t raw_read_words = sizeof(RawRead) / sizeof(std::uint64_t);

/// Follows the top-down step's RawRead, in the place of read(2)'s data.
struct [[gnu::may_alias]] TopdownRegisters {
  std::uint64_t outer_reference;  ///< A second read of the reference, further from the region.
  std::uint64_t metrics;
  std::uint64_t slots;
};

extern "C" {
void perftally_perf_start_stub();  // Takes the outermost step.
void perftally_perf_stop_stub();   // Takes the innermost step.
#ifdef __aarch64__
void perftally_perf_stop_table();
#else
void perftally_topdown_start_stub();  // Both take the innermost step.
void perftally_topdown_stop_stub();
#endif
}

#define PERFTALLY_AT(type, field, offset) static_assert(offsetof(type, field) == (offset))
PERFTALLY_AT(perf_event_mmap_page, lock, PAGE_LOCK);
PERFTALLY_AT(perf_event_mmap_page, index, PAGE_INDEX);
PERFTALLY_AT(perf_event_mmap_page, offset, PAGE_OFFSET);
PERFTALLY_AT(perf_event_mmap_page, time_enabled, PAGE_ENABLED);
PERFTALLY_AT(perf_event_mmap_page, time_running, PAGE_RUNNING);
PERFTALLY_AT(perf_event_mmap_page, capabilities, PAGE_CAPABILITIES);
PERFTALLY_AT(perf_event_mmap_page, pmc_width, PAGE_WIDTH_SHIFT_MULT);
PERFTALLY_AT(perf_event_mmap_page, time_offset, PAGE_TIME_OFFSET);
PERFTALLY_AT(perf_event_mmap_page, time_cycles, PAGE_TIME_CYCLES);
PERFTALLY_AT(perf_event_mmap_page, time_mask, PAGE_TIME_MASK);
PERFTALLY_AT(ReadStep, page, STEP_PAGE);
#ifdef __aarch64__
PERFTALLY_AT(ReadStep, stop_table, STEP_STOP_TABLE);
#else
PERFTALLY_AT(ReadStep, topdown, STEP_TOPDOWN);
#endif
PERFTALLY_AT(ReadStep, record, STEP_RECORD);
PERFTALLY_AT(ReadStep, start_read, STEP_START_READ);
PERFTALLY_AT(ReadStep, stop_read, STEP_STOP_READ);
PERFTALLY_AT(ReadStep, fd, STEP_FD);
PERFTALLY_AT(ReadStep, read_size, STEP_READ_SIZE);
PERFTALLY_AT(ReadStep, next_in_batch, STEP_NEXT_IN_BATCH);
PERFTALLY_AT(ReadStep, event_id, STEP_EVENT_ID);
PERFTALLY_AT(ReadStep, has_inner, STEP_HAS_INNER);
PERFTALLY_AT(ReadStep, has_outer, STEP_HAS_OUTER);
PERFTALLY_AT(TopdownStep, slots_page, TOPDOWN_SLOTS_PAGE);
PERFTALLY_AT(TopdownStep, metrics_page, TOPDOWN_METRICS_PAGE);
PERFTALLY_AT(TopdownStep, outermost, TOPDOWN_OUTERMOST);
PERFTALLY_AT(RecordHeader, retried, RECORD_RETRIED);
PERFTALLY_AT(RawRead, result, RAW_RESULT);
PERFTALLY_AT(RawRead, lock, PAGE_LOCK);
PERFTALLY_AT(RawRead, index, PAGE_INDEX);
PERFTALLY_AT(RawRead, offset, PAGE_OFFSET);
PERFTALLY_AT(RawRead, enabled_ns, PAGE_ENABLED);
PERFTALLY_AT(RawRead, running_ns, PAGE_RUNNING);
PERFTALLY_AT(RawRead, capabilities, PAGE_CAPABILITIES);
PERFTALLY_AT(RawRead, width, PAGE_WIDTH_SHIFT_MULT);
PERFTALLY_AT(RawRead, time_offset, PAGE_TIME_OFFSET);
PERFTALLY_AT(RawRead, time_cycles, RAW_TIME_CYCLES);
PERFTALLY_AT(RawRead, time_mask, RAW_TIME_MASK);
PERFTALLY_AT(RawRead, ticks, RAW_TICKS);
PERFTALLY_AT(TopdownRegisters, outer_reference, RAW_OUTER_REFERENCE - RAW_SIZE);
PERFTALLY_AT(TopdownRegisters, metrics, RAW_METRICS - RAW_SIZE);
PERFTALLY_AT(TopdownRegisters, slots, RAW_SLOTS - RAW_SIZE);
#undef PERFTALLY_AT
static_assert(RAW_RESULT == 0, "a ReadOffsets also names the result");
static_assert(IOCTL_EVENT_ID == PERF_EVENT_IOC_ID);
static_assert(sizeof(ReadStep) == STEP_SIZE && sizeof(RawRead) == RAW_SIZE);

}  // namespace perftally::perf
