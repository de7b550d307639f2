// Maps the hardware events of perf_event_open to the events that the translator counts.

#include "translator/tools/pmu/calls/calls.hpp"
#include "translator/x86_64/linux/core_pmu.hpp"

namespace perftally::translator::pmu {
namespace {

struct Encoding {
  std::uint32_t type;
  std::uint64_t config;
  Event source;
};

constexpr Word reads(Word cache) { return cache | PERF_COUNT_HW_CACHE_OP_READ << 8; }
constexpr Word writes(Word cache) { return cache | PERF_COUNT_HW_CACHE_OP_WRITE << 8; }
constexpr Word miss = PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
constexpr Word misses(Word cache) { return reads(cache) | miss; }

constexpr Encoding encodings[] = {
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, instructions},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, branches},
    {PERF_TYPE_HW_CACHE, reads(PERF_COUNT_HW_CACHE_L1D), loads},
    {PERF_TYPE_HW_CACHE, writes(PERF_COUNT_HW_CACHE_L1D), stores},
    {PERF_TYPE_HW_CACHE, reads(PERF_COUNT_HW_CACHE_DTLB), loads},
    {PERF_TYPE_HW_CACHE, writes(PERF_COUNT_HW_CACHE_DTLB), stores},
    {PERF_TYPE_HW_CACHE, reads(PERF_COUNT_HW_CACHE_BPU), branches},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, branch_misses},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, llc_misses},
    // In the model, every L1 miss is a reference to the last-level cache.
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, l1d_misses},
    {PERF_TYPE_HW_CACHE, reads(PERF_COUNT_HW_CACHE_LL), l1d_misses},
    {PERF_TYPE_HW_CACHE, misses(PERF_COUNT_HW_CACHE_L1D), l1d_misses},
    {PERF_TYPE_HW_CACHE, misses(PERF_COUNT_HW_CACHE_LL), llc_misses},
    {PERF_TYPE_HW_CACHE, misses(PERF_COUNT_HW_CACHE_DTLB), dtlb_misses},
    {PERF_TYPE_HW_CACHE, writes(PERF_COUNT_HW_CACHE_DTLB) | miss, dtlb_store_misses},
    {PERF_TYPE_HW_CACHE, misses(PERF_COUNT_HW_CACHE_BPU), branch_misses},
};

std::uint64_t config_of(const perf_event_attr& attributes) {
  // A generic event may name its PMU.
  const bool names_core = attributes.config >> PERF_PMU_TYPE_SHIFT == PERF_TYPE_RAW;
  return names_core ? attributes.config & PERF_HW_EVENT_MASK : attributes.config;
}

}  // namespace

bool is_hardware(const perf_event_attr& attributes) {
  return attributes.type == PERF_TYPE_HARDWARE || attributes.type == PERF_TYPE_HW_CACHE ||
         attributes.type == PERF_TYPE_RAW;
}

bool is_invalid(const perf_event_attr& attributes) {
  const std::uint64_t config = attributes.config & PERF_HW_EVENT_MASK;
  if (attributes.type == PERF_TYPE_HARDWARE) return config >= PERF_COUNT_HW_MAX;
  return attributes.type == PERF_TYPE_HW_CACHE &&
         ((config & 0xff) >= PERF_COUNT_HW_CACHE_MAX ||
          (config >> 8 & 0xff) >= PERF_COUNT_HW_CACHE_OP_MAX ||
          (config >> 16 & 0xff) >= PERF_COUNT_HW_CACHE_RESULT_MAX);
}

bool is_cycles(const perf_event_attr& attributes) {
  const std::uint64_t config = config_of(attributes);
  if (attributes.type == PERF_TYPE_RAW) return is_raw_cycles(attributes.config);
  return attributes.type == PERF_TYPE_HARDWARE &&
         (config == PERF_COUNT_HW_CPU_CYCLES || config >= PERF_COUNT_HW_BUS_CYCLES) &&
         config <= PERF_COUNT_HW_REF_CPU_CYCLES;
}

std::optional<Event> source_of(const perf_event_attr& attributes) {
  if (attributes.type == PERF_TYPE_RAW) return source_of_raw_event(attributes.config);
  for (const Encoding& encoding : encodings) {
    if (encoding.type == attributes.type && encoding.config == config_of(attributes))
      return encoding.source;
  }
  return std::nullopt;
}

}  // namespace perftally::translator::pmu
