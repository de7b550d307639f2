#include "events/machine/architectural.hpp"

#include <linux/perf_event.h>

#include "events/machine/cpu_tables.hpp"

namespace perftally::events {
namespace {

struct ArchitecturalEvent {
  std::uint64_t code = 0;
  std::optional<std::uint64_t> generic;  ///< The PERF_TYPE_HARDWARE event that Linux maps to it.
  std::string_view cores;                ///< Empty: all of them.
};

constexpr ArchitecturalEvent architectural_events[] = {
#include "data/architectural_events.inc"
};

/// The PERF_TYPE_HARDWARE event that a generic encoding is, or that Linux treats it as.
std::optional<std::uint64_t> hardware_id(const Encoding& encoding) {
  constexpr std::uint64_t branch_loads = PERF_COUNT_HW_CACHE_BPU;
  constexpr std::uint64_t branch_load_misses = branch_loads | PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
  const std::uint64_t config = encoding.config & PERF_HW_EVENT_MASK;
  if (encoding.type == PERF_TYPE_HARDWARE) return config;
  if (config == branch_loads) return PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
  if (config == branch_load_misses) return PERF_COUNT_HW_BRANCH_MISSES;
  return std::nullopt;
}

bool is_encoded_by(const ArchitecturalEvent& event, const Encoding& encoding) {
  constexpr std::uint64_t event_and_unit_masks = 0xff00'0000'ffff;
  if (encoding.is_generic()) return event.generic && event.generic == hardware_id(encoding);
  return (encoding.config & event_and_unit_masks) == event.code;
}

}  // namespace

std::optional<unsigned> architectural_bit(const CorePmu& pmu, const Encoding& encoding) {
  for (unsigned bit = 0; bit < std::size(architectural_events); ++bit) {
    const ArchitecturalEvent& event = architectural_events[bit];
    if (!is_encoded_by(event, encoding)) continue;
    if (event.cores.empty() || pmu.microarchitecture.empty() ||
        lists_word(event.cores, pmu.microarchitecture))
      return bit;
  }
  return std::nullopt;
}

}  // namespace perftally::events
