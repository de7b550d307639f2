#include "events/machine/cpu_ids.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include "base/text.hpp"
#include "events/machine/cpu_tables.hpp"
#include "events/tables/table_files.hpp"

namespace perftally::events {
namespace {

constexpr CounterSet ample_counters = 0xff | CounterSet{0x7f} << 32;

Machine arm_machine(std::uint64_t midr) {
  Machine machine = Machine::without_kernel();
  const ArmCpu* known = find_arm_cpu(midr);
  machine.arch = "aarch64";
  machine.vendor = Vendor::arm;
  machine.cpu = known != nullptr ? std::string{known->name} : fmt::format("{:#010x}", midr);
  machine.core_pmus.push_back(
      {.name = "armv8_pmuv3",
       .type = PERF_TYPE_RAW,
       .microarchitecture = std::string{known != nullptr ? known->core.microarchitecture : ""},
       .counters = ample_counters,
       .midr = midr});
  return machine;
}

Machine x86_machine(Vendor vendor, X86Id id) {
  Machine machine = Machine::without_kernel();
  machine.arch = "x86_64";
  machine.vendor = vendor;
  machine.x86 = std::move(id);
  machine.cpu = id_of(machine);
  const X86Cpu* found = find_x86_cpu(vendor, machine.x86);
  const X86Cpu known = found != nullptr ? *found : X86Cpu{};
  const auto add = [&](const char* name, const CoreNames& names, bool atom) {
    const auto type = static_cast<std::uint32_t>(PERF_TYPE_RAW + 6 * machine.core_pmus.size());
    machine.core_pmus.push_back({.name = name,
                                 .type = type,
                                 .microarchitecture = std::string{names.microarchitecture},
                                 .counters = ample_counters,
                                 .atom = atom,
                                 .libpfm_pmu = std::string{names.libpfm_pmu}});
  };
  const bool hybrid = !known.atom.microarchitecture.empty();
  add(hybrid ? "cpu_core" : "cpu", known.core, false);
  if (hybrid) add("cpu_atom", known.atom, true);
  if (!known.low_power.microarchitecture.empty()) add("cpu_lowpower", known.low_power, true);
  return machine;
}

}  // namespace

std::string id_of(const Machine& machine) {
  const X86Id& id = machine.x86;
  if (machine.vendor != Vendor::arm)
    return fmt::format("{}-{}-{:X}-{:X}", id.vendor, id.family, id.model, id.stepping);
  return machine.core_pmus.empty() ? "" : fmt::format("{:#010x}", machine.core_pmus.front().midr);
}

std::optional<Machine> machine_of_id(std::string_view id) {
  if (const auto midr = parse_unsigned(id); midr && id.starts_with("0x")) return arm_machine(*midr);
  const auto parts = split(id, '-');
  if (parts.size() < 3 || parts.size() > 4) return std::nullopt;
  const bool is_intel = equal_ignoring_case(parts[0], "GenuineIntel");
  if (!is_intel && !equal_ignoring_case(parts[0], "AuthenticAMD")) return std::nullopt;
  const auto family = parse_unsigned(parts[1], 10);
  const auto model = parse_unsigned(parts[2], 16);
  const auto stepping = parse_unsigned(parts.size() == 4 ? parts[3] : "0", 16);
  if (!family || !model || !stepping || (*family | *model | *stepping) > 0xfff) return std::nullopt;
  return x86_machine(is_intel ? Vendor::intel : Vendor::amd,
                     {is_intel ? "GenuineIntel" : "AuthenticAMD", static_cast<unsigned>(*family),
                      static_cast<unsigned>(*model), static_cast<unsigned>(*stepping)});
}

std::vector<std::string> known_ids() {
  std::vector<std::string> ids;
  for (const X86Cpu& cpu : x86_cpus()) {
    // Use the first model of the range that no earlier row matches.
    const std::string_view models = cpu.models.substr(0, cpu.models.find(' '));
    for (unsigned model = 0; model <= 0xff; ++model) {
      X86Id id{.family = cpu.family, .model = model, .stepping = cpu.first_stepping};
      if (!lists_number(models, model) || find_x86_cpu(cpu.vendor, id) != &cpu) continue;
      id.vendor = cpu.vendor == Vendor::intel ? "GenuineIntel" : "AuthenticAMD";
      ids.push_back(id_of({.vendor = cpu.vendor, .x86 = id}));
      break;
    }
  }
  for (const ArmCpu& cpu : arm_cpus())
    ids.push_back(fmt::format("{:#010x}", cpu.implementer << 24 | 0xf << 16 | cpu.part << 4));
  return ids;
}

bool has_id(const Machine& machine, const CorePmu& pmu, const std::string& pattern) {
  if (machine.vendor != Vendor::arm) return matches_x86(pattern, machine.x86);
  constexpr std::uint64_t version = 0x00f0'000f;
  const auto midr = parse_unsigned(pattern);
  return midr && (*midr & ~version) == (pmu.midr & ~version) &&
         (pmu.midr & version) >= (*midr & version);
}

std::vector<CorePmu> core_types(const Machine& machine) {
  if (!machine.core_pmus.empty()) return machine.core_pmus;
  const X86Cpu* known = find_x86_cpu(machine.vendor, machine.x86);
  return {
      {.name = "cpu",
       .microarchitecture = std::string{known != nullptr ? known->core.microarchitecture : ""}}};
}

}  // namespace perftally::events
