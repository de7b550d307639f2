#include "events/planning/core_encoding.hpp"

#include <linux/perf_event.h>

#include "kmod/pmu/events.h"

namespace perftally::events {
namespace {

constexpr std::uint64_t intel_instructions = 0xc0;
constexpr std::uint64_t intel_cycles = 0x3c;
constexpr std::uint64_t intel_ref_cycles = 0x0300;
constexpr std::uint64_t intel_retired_loads = 0x81d0;
constexpr std::uint64_t intel_branches = 0xc4;
constexpr std::uint64_t amd_instructions = 0xc0;
constexpr std::uint64_t amd_cycles = 0x76;
constexpr unsigned amd_flops = 0x03;
constexpr std::uint64_t arm_cycles = 0x11;

unsigned amd_event_number(std::uint64_t config) {
  return static_cast<unsigned>((config & 0xff) | (config >> 24 & 0xf00));
}

/// Event code 0 is a pseudo event: its unit mask selects a fixed counter or a PERF_METRICS field.
CounterSet pseudo_event_counters(const CorePmu& pmu, unsigned umask) {
  if (umask >= 0x80 && umask < 0x88) {
    return (pmu.counters & slots_counter) != 0 ? CounterSet{1} << (48 + umask - 0x80) : 0;
  }
  return umask <= 16 ? pmu.counters & fixed_counter(umask - 1) : 0;
}

CounterSet intel_counters(const CorePmu& pmu, std::uint64_t config) {
  const auto event = static_cast<unsigned>(config & 0xff);
  const auto umask = static_cast<unsigned>(config >> 8 & 0xff);
  if (event == 0 && umask != 0) return pseudo_event_counters(pmu, umask);
  CounterSet counters = pmu_placement_rule(PMU_INTEL, pmu.microarchitecture.c_str(), config);
  if ((config & ~any_thread_bit) == intel_instructions) counters |= fixed_counter(0);
  if ((config & ~any_thread_bit) == intel_cycles) counters |= fixed_counter(1);
  return counters & pmu.counters;
}

CounterSet counters_for(Vendor vendor, const CorePmu& pmu, std::uint64_t config) {
  if (vendor == Vendor::intel) return intel_counters(pmu, config);
  if (vendor == Vendor::amd) {
    return pmu.counters & pmu_placement_rule(PMU_AMD, pmu.microarchitecture.c_str(), config);
  }
  if (vendor == Vendor::arm && config == arm_cycles) return pmu.counters;
  return pmu.counters & general_counters;
}

/// Returns a raw event that can use the same counters as the kernel's code for a generic event.
std::uint64_t placed_like(Vendor vendor, std::uint32_t type, std::uint64_t config) {
  const auto is = [&](perf_hw_id id) { return type == PERF_TYPE_HARDWARE && config == id; };
  if (vendor == Vendor::amd) return is(PERF_COUNT_HW_CPU_CYCLES) ? amd_cycles : amd_instructions;
  if (vendor != Vendor::intel) return is(PERF_COUNT_HW_CPU_CYCLES) ? arm_cycles : 0;
  if (is(PERF_COUNT_HW_CPU_CYCLES)) return intel_cycles;
  if (is(PERF_COUNT_HW_INSTRUCTIONS)) return intel_instructions;
  if (is(PERF_COUNT_HW_REF_CPU_CYCLES)) return intel_ref_cycles;
  const bool is_memory = type == PERF_TYPE_HW_CACHE && (config & 0xff) != PERF_COUNT_HW_CACHE_BPU;
  return is_memory ? intel_retired_loads : intel_branches;
}

}  // namespace

bool counts_any_thread(const Machine& machine, const Encoding& encoding) {
  return machine.vendor == Vendor::intel && encoding.is_core() && !encoding.is_generic() &&
         (encoding.config & any_thread_bit) != 0;
}

Encoding raw_encoding(const Machine& machine, const CorePmu& pmu, std::uint64_t config) {
  return {.pmu = pmu.name,
          .kind = PmuKind::core,
          .type = pmu.type,
          .config = config,
          .counters = counters_for(machine.vendor, pmu, config),
          .takes_pair = machine.vendor == Vendor::amd && machine.x86.family >= 0x17 &&
                        amd_event_number(config) == amd_flops};
}

Encoding generic_encoding(const Machine& machine, const CorePmu& pmu, std::uint32_t type,
                          std::uint64_t config) {
  // Unless the config's high half names a PMU, the kernel uses the P-cores' PMU.
  const bool names_pmu = machine.hybrid() || (machine.vendor == Vendor::intel && pmu.name != "cpu");
  return {.pmu = pmu.name,
          .kind = PmuKind::core,
          .type = type,
          .config = names_pmu ? config | std::uint64_t{pmu.type} << PERF_PMU_TYPE_SHIFT : config,
          .counters = counters_for(machine.vendor, pmu, placed_like(machine.vendor, type, config))};
}

Event generic_event(const Machine& machine, std::string_view name, std::uint32_t type,
                    std::uint64_t config) {
  Event event{.canonical = std::string{name}};
  for (const CorePmu& pmu : machine.core_pmus)
    event.encodings.push_back(generic_encoding(machine, pmu, type, config));
  return event;
}

}  // namespace perftally::events
