// What the assembly stubs are told to read, and what they write down.
//
// The stubs only copy. All arithmetic waits until someone looks at the result.
#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <cstdint>

#include "engines/perf/region/step_layout.h"

namespace perftally::perf {

struct TopdownStep;

/// One read at each edge. Steps nest: the first is the last to start and the first to stop.
/// In a forked child they are all zeros, and the stubs do nothing.
struct Step {
  const perf_event_mmap_page* page;  ///< Null: always use read(2).
#ifdef __aarch64__
  const void* stop_table;  ///< perftally_perf_stop_table.
#else
  const TopdownStep* topdown;         ///< For the top-down stubs, on the innermost step.
#endif
  std::uint64_t* const* record;  ///< Where to find the record that is being filled.
  std::uint64_t start_sample;    ///< Byte offsets in that record.
  std::uint64_t stop_sample;
  std::int32_t fd;
  std::uint32_t read_size;
  /// A further read(2) of the same step. A batch goes in the same order at both edges, so that
  /// each of its counters sees as much of the others' reads as any: they all have one bias.
  const Step* next_in_batch;
  /// The low half of the event's id. A program may close our descriptors and reuse their numbers,
  /// so a batch is read only if its first descriptor still has this id.
  std::uint32_t event_id;
  std::uint8_t has_inner;
  std::uint8_t has_outer;
};

/// What makes the innermost step read Intel's top-down registers too. Its own page is that of the
/// witness (see region_topdown.hpp), whose lock stands for the whole group's.
struct TopdownStep {
  const perf_event_mmap_page* slots_page;
  const perf_event_mmap_page* metrics_page;
  const Step* outermost;  ///< Of the other steps, which the ordinary stubs take.
};

/// The start of a region's record. Two samples for each step follow it.
struct [[gnu::may_alias]] RecordHeader {
  std::uint32_t retried;    ///< Not 0 when the page changed during a read.
  std::uint32_t perturbed;  ///< Not 0 when other work of ours ran inside the region.
  std::uint64_t began;      ///< By the reader's clock, outside both edges.
  std::uint64_t ended;
};

/// A consistent copy of the mmap page and the hardware counter. When `index` is 0 there was a
/// read(2) instead: only `result` is set, and the data follows the sample.
struct [[gnu::may_alias]] Sample {
  std::uint64_t result;  ///< The hardware counter, or what read(2) returned.
  std::uint32_t lock;    ///< On x86 only.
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
};

constexpr std::size_t sample_words = sizeof(Sample) / sizeof(std::uint64_t);

/// Follows the top-down step's sample, where read(2) would have put its data.
struct [[gnu::may_alias]] Registers {
  std::uint64_t outer_witness;  ///< Read on the far side of these from the region.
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
PERFTALLY_AT(Step, page, STEP_PAGE);
#ifdef __aarch64__
PERFTALLY_AT(Step, stop_table, STEP_STOP_TABLE);
#else
PERFTALLY_AT(Step, topdown, STEP_TOPDOWN);
#endif
PERFTALLY_AT(Step, record, STEP_RECORD);
PERFTALLY_AT(Step, start_sample, STEP_START_SAMPLE);
PERFTALLY_AT(Step, stop_sample, STEP_STOP_SAMPLE);
PERFTALLY_AT(Step, fd, STEP_FD);
PERFTALLY_AT(Step, read_size, STEP_READ_SIZE);
PERFTALLY_AT(Step, next_in_batch, STEP_NEXT_IN_BATCH);
PERFTALLY_AT(Step, event_id, STEP_EVENT_ID);
PERFTALLY_AT(Step, has_inner, STEP_HAS_INNER);
PERFTALLY_AT(Step, has_outer, STEP_HAS_OUTER);
PERFTALLY_AT(TopdownStep, slots_page, TOPDOWN_SLOTS_PAGE);
PERFTALLY_AT(TopdownStep, metrics_page, TOPDOWN_METRICS_PAGE);
PERFTALLY_AT(TopdownStep, outermost, TOPDOWN_OUTERMOST);
PERFTALLY_AT(RecordHeader, retried, RECORD_RETRIED);
PERFTALLY_AT(Sample, result, SAMPLE_RESULT);
PERFTALLY_AT(Sample, lock, PAGE_LOCK);
PERFTALLY_AT(Sample, index, PAGE_INDEX);
PERFTALLY_AT(Sample, offset, PAGE_OFFSET);
PERFTALLY_AT(Sample, enabled_ns, PAGE_ENABLED);
PERFTALLY_AT(Sample, running_ns, PAGE_RUNNING);
PERFTALLY_AT(Sample, capabilities, PAGE_CAPABILITIES);
PERFTALLY_AT(Sample, width, PAGE_WIDTH_SHIFT_MULT);
PERFTALLY_AT(Sample, time_offset, PAGE_TIME_OFFSET);
PERFTALLY_AT(Sample, time_cycles, SAMPLE_TIME_CYCLES);
PERFTALLY_AT(Sample, time_mask, SAMPLE_TIME_MASK);
PERFTALLY_AT(Sample, ticks, SAMPLE_TICKS);
PERFTALLY_AT(Registers, outer_witness, SAMPLE_OUTER_WITNESS - SAMPLE_SIZE);
PERFTALLY_AT(Registers, metrics, SAMPLE_METRICS - SAMPLE_SIZE);
PERFTALLY_AT(Registers, slots, SAMPLE_SLOTS - SAMPLE_SIZE);
#undef PERFTALLY_AT
static_assert(IOCTL_EVENT_ID == PERF_EVENT_IOC_ID);
static_assert(sizeof(Step) == STEP_SIZE && sizeof(Sample) == SAMPLE_SIZE);

}  // namespace perftally::perf
