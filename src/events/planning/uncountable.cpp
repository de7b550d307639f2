#include "events/planning/uncountable.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>

#include "events/machine/cpu_tables.hpp"
#include "events/names/terms.hpp"
#include "events/perf_metrics.hpp"
#include "events/planning/core_encoding.hpp"

namespace perftally::events {
namespace {

constexpr std::string_view newer_kernel = "fix: use a newer kernel";

/// A kernel older than the CPU uses its generic driver, which knows no extra registers,
/// PERF_METRICS or counter constraints.
bool kernel_predates_cpu(const Machine& machine, const CorePmu& pmu) {
  const auto name = machine.read_pmu_file(pmu.name, "caps/pmu_name");
  return name && name->starts_with("generic_arch");
}

// Each check_* function returns why the encoding cannot be counted, or an empty string.

std::string check_architectural(const Machine& machine, const CorePmu& pmu,
                                const Encoding& encoding) {
  if (pmu.absent_events == 0 && !pmu.mixes_core_types) return {};
  const auto bit = architectural_bit(pmu, encoding);
  if (bit && (pmu.absent_events >> *bit & 1) != 0) {
    return machine.under_hypervisor ? "the hypervisor withholds this event: CPUID marks it absent"
                                    : "this CPU has no such event: CPUID marks it absent";
  }
  const bool is_ref_cycles = encoding.counters == fixed_counter(2);
  const bool means_the_same = is_ref_cycles || (bit && (pmu.present_events >> *bit & 1) != 0);
  return pmu.mixes_core_types && !means_the_same ? why_only_architectural(machine) : "";
}

/// The kernel chooses the codes of generic and sysfs events by the model that CPUID reports.
std::string check_model(const Machine& machine, const CorePmu& pmu, const Encoding& encoding) {
  if (!pmu.model_masked || means_the_same_on_all_models(machine, pmu, encoding)) return {};
  const bool has_kernels_code = encoding.is_generic() || is_listed_in_sysfs(machine, encoding);
  return has_kernels_code ? why_only_architectural(machine) : "";
}

std::string check_counters(const Machine& machine, const CorePmu& pmu, const Encoding& encoding) {
  const bool is_intel = machine.vendor == Vendor::intel;
  if (encoding.counters == 0) {
    if (!machine.under_hypervisor) return "this CPU has no counter for it";
    if (!is_intel || (encoding.config != slots_config && !perf_metrics_field(encoding)))
      return "the hypervisor gives this VM no counter for it";
    return "the hypervisor does not give this VM the top-down slots counter (fixed counter 3); "
           "fix: use bare metal, or a VM with the whole PMU";
  }
  const CounterSet allowed = encoding.counters & general_counters;
  const bool is_restricted = allowed != 0 && allowed != (pmu.counters & general_counters);
  if (!is_intel || !is_restricted || !kernel_predates_cpu(machine, pmu)) return {};
  return fmt::format(
      "only some counters can count it, and this kernel, which is older than the CPU, does not "
      "know which; {}",
      newer_kernel);
}

/// sysfs omits the PERF_METRICS events that Linux cannot read, but their raw codes still open.
std::string check_perf_metrics(const Machine& machine, const CorePmu& pmu,
                               const Encoding& encoding) {
  const auto byte = machine.vendor == Vendor::intel ? perf_metrics_field(encoding) : std::nullopt;
  if (!byte) return {};
  const std::vector<std::string> listed = Pmu{machine, pmu.name}.alias_names();
  const auto lists = [&](unsigned one) {
    return std::ranges::count(listed, perf_metrics_events[one]) > 0;
  };
  if (listed.empty() || lists(*byte)) return {};
  if (lists(0)) return "this CPU's PERF_METRICS register has level 1 only";
  if (kernel_predates_cpu(machine, pmu)) {
    return fmt::format("this kernel is older than the CPU, and cannot read its PERF_METRICS; {}",
                       newer_kernel);
  }
  return machine.under_hypervisor ? "the hypervisor does not give this VM the PERF_METRICS register"
                                  : "the kernel does not offer this CPU's PERF_METRICS register";
}

/// The config bits that every kernel accepts or sets itself. They need no check against sysfs.
std::uint64_t usual_config_bits(const Machine& machine) {
  constexpr std::uint64_t event_select = 0xffd7'ffff;  // All but pin control and AnyThread.
  if (machine.vendor == Vendor::arm) return 0xffff;
  return machine.vendor == Vendor::amd ? event_select | x86_event_bits(0xf00) : event_select;
}

/// Linux silently clears the bits of a raw code that no file in format/ describes.
std::string check_format(const Machine& machine, const CorePmu& core, const Encoding& encoding) {
  Encoding unusual = encoding;
  unusual.config &= ~usual_config_bits(machine);
  if (encoding.is_generic() || (unusual.config | unusual.config1 | unusual.config2) == 0) return {};
  if (machine.origin == Origin::dump) return {};  // It has no kernel.

  const Pmu pmu{machine, core.name};
  const std::vector<std::string> fields = pmu.field_names();
  if (fields.empty()) return {};
  for (const std::string& name : fields) {
    if (const auto field = pmu.field(name)) unusual.*field->word &= ~field->bits;
  }
  for (const auto& [word, bits] : {std::pair{"config", unusual.config},
                                   {"config1", unusual.config1},
                                   {"config2", unusual.config2}}) {
    if (bits == 0) continue;
    return fmt::format(
        "the kernel would drop bits {:#x} of its {} and count another event, since the {} PMU "
        "has no such field; fix: check the code, or use a newer kernel",
        bits, word, core.name);
  }
  return {};
}

/// Linux 6.1 uses Zen 1's stall events on every Zen. Later kernels list no back-end stall event for
/// Zen 4 and 5, so finding that event reveals an old kernel.
std::string check_zen_stalls(const Machine& machine, const CorePmu& pmu, const Encoding& encoding) {
  const bool is_stalls = encoding.type == PERF_TYPE_HARDWARE &&
                         (encoding.config == PERF_COUNT_HW_STALLED_CYCLES_FRONTEND ||
                          encoding.config == PERF_COUNT_HW_STALLED_CYCLES_BACKEND);
  if (!is_stalls || !lists_word("zen4 zen5", pmu.microarchitecture) ||
      !Pmu{machine, pmu.name}.alias("stalled-cycles-backend"))
    return {};
  return fmt::format("this kernel is older than the CPU, and would use Zen 1's code for it; {}",
                     newer_kernel);
}

std::string why_uncountable(const Machine& machine, const CorePmu& pmu, const Encoding& encoding) {
  for (const auto check : {check_architectural, check_model, check_counters, check_perf_metrics,
                           check_format, check_zen_stalls}) {
    if (std::string reason = check(machine, pmu, encoding); !reason.empty()) return reason;
  }
  return {};
}

/// KVM rejects an event select with the AnyThread bit, and the counter then stays at 0.
void replace_any_thread(Event& event, Encoding& encoding, const Machine& machine) {
  if (!counts_any_thread(machine, encoding) || !machine.under_hypervisor) return;
  encoding.config &= ~any_thread_bit;
  event.proxy = true;
  event.substitution = "it counts one thread of the core: a VM cannot count both (AnyThread)";
}

}  // namespace

bool means_the_same_on_all_models(const Machine& machine, const CorePmu& pmu,
                                  const Encoding& encoding) {
  if (machine.vendor == Vendor::intel)
    return architectural_bit(pmu, encoding) || (encoding.counters & general_counters) == 0;
  // Cycles, instructions, branches and their misses.
  if (encoding.type == PERF_TYPE_HW_CACHE || encoding.config > 0xff) return false;
  return lists_number(encoding.is_generic() ? "00 01 04 05" : "76 c0 c2 c3",
                      static_cast<unsigned>(encoding.config));
}

std::string why_only_architectural(const Machine& machine) {
  if (!machine.core_pmus.front().mixes_core_types) {
    return "the hypervisor hides the host's CPU model, so only architectural events have known "
           "codes; fix: pass the model through (QEMU: -cpu host), or give the host's raw codes";
  }
  return fmt::format(
      "this CPU has two types of core and the kernel shows one PMU for both, so only "
      "architectural events can be counted{}",
      machine.under_hypervisor ? "" : fmt::format("; {}", newer_kernel));
}

void drop_uncountable(Event& event, const Machine& machine) {
  std::string reason;
  std::vector<Encoding> kept;
  for (Encoding& encoding : event.encodings) {
    if (const CorePmu* pmu = machine.core_pmu(encoding.pmu)) {
      replace_any_thread(event, encoding, machine);
      if (std::string found = why_uncountable(machine, *pmu, encoding); !found.empty()) {
        reason = std::move(found);
        continue;
      }
    }
    kept.push_back(std::move(encoding));
  }
  event.encodings = std::move(kept);
  if (event.encodings.empty() && !reason.empty()) event.unavailable = std::move(reason);
}

bool is_listed_in_sysfs(const Machine& machine, const Encoding& encoding) {
  const Pmu pmu{machine, encoding.pmu};
  return std::ranges::any_of(pmu.alias_names(), [&](const std::string& name) {
    const auto listed = encode_alias(machine, pmu, pmu.alias(name).value_or(SysfsEvent{}));
    return listed && listed->encodings.front().config == encoding.config;
  });
}

}  // namespace perftally::events
