#include "events/machine/cpu_tables.hpp"

#include <linux/perf_event.h>

#include <algorithm>

#include "base/text.hpp"

namespace perftally::events {
namespace {

using enum Vendor;
using enum EventPublisher;

constexpr X86Cpu x86_table[] = {
#include "data/x86_cpus.inc"
};

constexpr ArmCpu arm_table[] = {
#include "data/arm_cpus.inc"
};

struct HybridCounters {
  std::string_view cores;
  CounterSet general = 0;
  CounterSet fixed = 0;
};

constexpr HybridCounters hybrid_table[] = {
#include "data/hybrid_counters.inc"
};

constexpr PortableMapping mappings[] = {
#include "data/portable_amd.inc"
#include "data/portable_arm.inc"
#include "data/portable_intel.inc"
};

std::string_view word_for(Vendor vendor) {
  if (vendor == other) return {};
  return vendor == intel ? "intel" : vendor == amd ? "amd" : "arm";
}

struct ArchitecturalEvent {
  std::uint64_t code = 0;
  std::optional<std::uint64_t> generic;  ///< The PERF_TYPE_HARDWARE event that Linux maps to it.
  std::string_view cores;                ///< Empty: all of them.
};

constexpr ArchitecturalEvent architectural_events[] = {
#include "data/architectural_events.inc"
};

/// The PERF_TYPE_HARDWARE id of a generic encoding. Linux maps two cache events to such ids too.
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

bool lists_word(std::string_view words, std::string_view word) {
  return !word.empty() && std::ranges::count(split(words, ' '), word) > 0;
}

bool lists_number(std::string_view numbers, unsigned number) {
  return std::ranges::any_of(split(numbers, ' '), [&](std::string_view range) {
    const auto ends = split(range, '-');
    return parse_unsigned(ends.front(), 16) <= number && number <= parse_unsigned(ends.back(), 16);
  });
}

std::span<const X86Cpu> x86_cpus() { return x86_table; }
std::span<const ArmCpu> arm_cpus() { return arm_table; }

const X86Cpu* find_x86_cpu(Vendor vendor, const X86Id& id) {
  for (const X86Cpu& cpu : x86_table) {
    if (cpu.vendor == vendor && cpu.family == id.family && cpu.first_stepping <= id.stepping &&
        lists_number(cpu.models, id.model)) {
      return &cpu;
    }
  }
  return nullptr;
}

const ArmCpu* find_arm_cpu(std::uint64_t midr) {
  for (const ArmCpu& cpu : arm_table) {
    if (cpu.implementer == (midr >> 24 & 0xff) && cpu.part == (midr >> 4 & 0xfff)) return &cpu;
  }
  return nullptr;
}

std::optional<CounterSet> hybrid_counters(std::string_view microarchitecture) {
  for (const HybridCounters& row : hybrid_table) {
    if (lists_word(row.cores, microarchitecture)) return row.general | row.fixed << 32;
  }
  return std::nullopt;
}

std::vector<const PortableMapping*> find_mappings(std::string_view name, Vendor vendor,
                                                  std::string_view microarchitecture) {
  std::vector<const PortableMapping*> found;
  for (const PortableMapping& row : mappings) {
    if (row.name != name) continue;
    if (row.cores == word_for(vendor) || lists_word(row.cores, microarchitecture)) {
      found.push_back(&row);
    }
  }
  return found;
}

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
