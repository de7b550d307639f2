#include "engines/direct/event_config.hpp"

#include <linux/perf_event.h>

#include <optional>

#include "engines/direct/diagnosis.hpp"
#include "kmod/pmu/events.h"

namespace perftally::direct {
namespace {

/// The codes that Linux uses for cache-references and cache-misses, which are not portable names.
/// Source: the perfmon_event_map tables in arch/x86/events/{intel,amd}/core.c.
std::optional<std::uint64_t> generic_config(const events::Encoding& encoding,
                                            const pmu_layout& layout) {
  const std::uint64_t id = encoding.config & PERF_HW_EVENT_MASK;
  if (encoding.type != PERF_TYPE_HARDWARE) return std::nullopt;
  if (id != PERF_COUNT_HW_CACHE_REFERENCES && id != PERF_COUNT_HW_CACHE_MISSES) return std::nullopt;
  const bool misses = id == PERF_COUNT_HW_CACHE_MISSES;
  if (layout.vendor == PMU_INTEL) return misses ? 0x412e : 0x4f2e;
  if (layout.family >= 0x17) return misses ? 0x0964 : 0xff60;
  return misses ? 0x077e : 0x077d;
}

Error only_on_perf(std::string cause) {
  return {Errc::unsupported, std::move(cause), "use --engine perf"};
}

}  // namespace

events::Machine machine_of(const pmu_layout& layout) {
  const pmu_core_names names = pmu_name_core(&layout);
  const bool is_intel = layout.vendor == PMU_INTEL;
  events::Machine machine = events::Machine::without_kernel();
  machine.arch = "x86_64";
  machine.under_hypervisor = (layout.traits & PMU_UNDER_HYPERVISOR) != 0;
  machine.vendor = is_intel ? events::Vendor::intel : events::Vendor::amd;
  machine.x86 = {is_intel ? "GenuineIntel" : "AuthenticAMD", layout.family, layout.model,
                 layout.stepping};
  machine.core_pmus = {{.name = names.linux_pmu,
                        .type = PERF_TYPE_RAW,
                        .microarchitecture = names.microarchitecture,
                        .counters = layout.counters,
                        .atom = pmu_is_atom(&layout),
                        .libpfm_pmu = names.libpfm_pmu,
                        .model_masked = (layout.traits & PMU_MODEL_MASKED) != 0}};
  return machine;
}

Result<std::uint64_t> config_of(const events::Event& event, const pmu_layout& layout) {
  if (event.encodings.empty()) return Error{Errc::unsupported, event.unavailable};
  const events::Encoding& encoding = event.encodings.front();
  const events::Modifiers& modifiers = event.modifiers;
  if (encoding.config1 != 0) return needs_extra_register();
  if (modifiers.guest != modifiers.host)
    return only_on_perf("the direct engine cannot tell the host from its guests");

  const auto config =
      encoding.type == PERF_TYPE_RAW ? encoding.config : generic_config(encoding, layout);
  if (!config) {
    return Error{Errc::unsupported, "only the kernel knows which event this name stands for",
                 "use a portable name or the vendor's, or --engine perf"};
  }
  // Like the kernel, ignore these bits in a raw code, and take the modes from the modifiers.
  const bool both = !modifiers.names_a_level();
  return (*config & ~(PMU_USER | PMU_KERNEL | PMU_ENABLE | PMU_INTERRUPT)) |
         (both || modifiers.user ? PMU_USER : 0) | (both || modifiers.kernel ? PMU_KERNEL : 0);
}

}  // namespace perftally::direct
