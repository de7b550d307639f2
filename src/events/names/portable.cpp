#include "events/names/portable.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include "base/text.hpp"
#include "events/machine/cpu_tables.hpp"
#include "events/planning/core_encoding.hpp"
#include "events/planning/uncountable.hpp"

namespace perftally::events {
namespace {

constexpr PortableName names[] = {
    {.name = "instructions",
     .generic = PERF_COUNT_HW_INSTRUCTIONS,
     .meaning = "Instructions retired"},
    {.name = "cycles",
     .alias = "cpu-cycles",
     .generic = PERF_COUNT_HW_CPU_CYCLES,
     .meaning = "Core clock cycles while not halted"},
    {.name = "ref-cycles",
     .generic = PERF_COUNT_HW_REF_CPU_CYCLES,
     .meaning = "Cycles of a fixed-rate clock while not halted"},
    {.name = "branches",
     .alias = "branch-instructions",
     .generic = PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
     .meaning = "Branch instructions retired, taken or not"},
    {.name = "branch-misses",
     .generic = PERF_COUNT_HW_BRANCH_MISSES,
     .meaning = "Retired branches that were mispredicted"},
    {.name = "conditional-branches", .meaning = "Conditional branches retired, taken or not"},
    {.name = "loads", .meaning = "Retired instructions that read memory"},
    {.name = "stores", .meaning = "Retired instructions that write memory"},
    {.name = "atomics", .meaning = "Retired instructions that lock a memory location"},
    {.name = "l1d-misses", .meaning = "Lines brought into the first-level data cache"},
    {.name = "llc-misses", .meaning = "Requests of the core that missed the last-level cache"},
    {.name = "dtlb-misses", .meaning = "Page walks completed for loads that missed every TLB"},
};

bool is_implemented(const Machine& machine, const CorePmu& pmu, const PortableMapping& mapping) {
  if (machine.vendor != Vendor::arm) return true;
  // The kernel itself refuses a generic event that the PMU lacks.
  if (mapping.generic && !machine.hybrid()) return true;
  const std::string_view witness = mapping.needs.empty() ? mapping.vendor_name : mapping.needs;
  return machine.files.exists(
      fmt::format("{}/{}/events/{}", pmu_directory, pmu.name, lowercase(witness)));
}

bool leaves_mapping_to_kernel(const Machine& machine) {
  // Before Linux 6.6, Arm's driver refuses a generic event that names its PMU.
  return machine.origin != Origin::dump && (machine.vendor != Vendor::arm || !machine.hybrid());
}

void add_encoding(Event& event, const Machine& machine, const CorePmu& pmu,
                  const PortableName& name) {
  const auto add_generic = [&] {
    event.encodings.push_back(generic_encoding(machine, pmu, PERF_TYPE_HARDWARE, *name.generic));
  };
  for (const PortableMapping* mapping :
       find_mappings(name.name, machine.vendor, pmu.microarchitecture)) {
    if (!is_implemented(machine, pmu, *mapping)) continue;
    if (mapping->generic && leaves_mapping_to_kernel(machine)) return add_generic();
    event.encodings.push_back(raw_encoding(machine, pmu, mapping->config));
    event.proxy |= mapping->proxy;
    return;
  }
  // Our tables do not know this CPU, but the kernel may.
  if (name.generic && pmu.microarchitecture.empty() && machine.vendor != Vendor::arm) add_generic();
}

std::string why_unmapped(const Machine& machine) {
  if (machine.core_pmus.front().only_architectural()) return why_only_architectural(machine);
  const bool is_known =
      machine.vendor == Vendor::arm || !machine.core_pmus.front().microarchitecture.empty();
  return is_known ? "this CPU has no such event" : "not mapped for this CPU model";
}

}  // namespace

std::span<const PortableName> portable_names() { return names; }

std::optional<Event> find_portable(const Machine& machine, std::string_view name) {
  for (const PortableName& known : names) {
    if (name != known.name && name != known.alias) continue;
    Event event{.canonical = std::string{known.name}};
    for (const CorePmu& pmu : machine.core_pmus) add_encoding(event, machine, pmu, known);
    if (event.encodings.empty() && !machine.core_pmus.empty()) {
      event.unavailable = why_unmapped(machine);
    }
    drop_uncountable(event, machine);
    return event;
  }
  return std::nullopt;
}

}  // namespace perftally::events
