#include "metrics/constants.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/text.hpp"
#include "events/machine/cpu_tables.hpp"
#include "os/cpuid.hpp"

namespace perftally::metrics {
namespace {

using events::Machine;
using AskCpu = std::function<os::CpuidLeaf(std::uint32_t leaf)>;

std::optional<double> unless_zero(std::uint64_t number) {
  return number == 0 ? std::nullopt : std::optional{static_cast<double>(number)};
}

os::CpuList cpu_list(const Machine& machine, std::string_view file) {
  const auto text = machine.files.read(fmt::format("/sys/devices/system/cpu/{}", file));
  return os::parse_cpu_list(text.value_or("")).value_or(os::CpuList{});
}

os::CpuList siblings(const Machine& machine, int cpu, std::string_view kind) {
  return cpu_list(machine, fmt::format("cpu{}/topology/{}_list", cpu, kind));
}

std::optional<double> count_groups(const Machine& machine, std::string_view kind) {
  std::set<os::CpuList> groups;
  for (const int cpu : cpu_list(machine, "online")) groups.insert(siblings(machine, cpu, kind));
  groups.erase(os::CpuList{});
  return unless_zero(groups.size());
}

bool counts_whole_cores(const Machine& machine, const FormulaContext& formula_context) {
  return formula_context.system_wide && std::ranges::all_of(formula_context.cpus, [&](int cpu) {
           return std::ranges::includes(formula_context.cpus,
                                        siblings(machine, cpu, "thread_siblings"));
         });
}

/// From the crystal clock (CPUID leaf 0x15), or else from the base frequency (leaf 0x16).
std::optional<double> tsc_frequency(const AskCpu& ask) {
  const std::uint32_t highest = ask(0).eax;
  const os::CpuidLeaf ratio = highest >= 0x15 ? ask(0x15) : os::CpuidLeaf{};
  if (ratio.eax != 0 && ratio.ebx != 0 && ratio.ecx != 0)
    return static_cast<double>(ratio.ecx) * ratio.ebx / ratio.eax;
  return unless_zero(highest >= 0x16 ? (ask(0x16).eax & 0xffff) * 1'000'000ULL : 0);
}

/// Older and virtual CPUs give the frequency only in their name: "... @ 2.40GHz".
std::optional<double> frequency_in_name(std::string_view name) {
  const std::size_t at = name.rfind("@ ");
  if (at == std::string_view::npos || !name.ends_with("GHz")) return std::nullopt;
  const auto gigahertz = parse_double(name.substr(at + 2, name.size() - at - 5));
  return gigahertz ? std::optional{*gigahertz * 1e9} : std::nullopt;
}

std::optional<double> arm_slots(const Machine& machine, const events::CorePmu& core) {
  const auto text = machine.read_pmu_file(core.name, "caps/slots");
  if (const auto slots = unless_zero(parse_unsigned(text.value_or("")).value_or(0))) return slots;
  const events::ArmCpu* known = events::find_arm_cpu(core.midr);
  return unless_zero(known != nullptr ? known->slots : 0);
}

/// Leaf 0xB says how many low bits of the APIC id to drop to get the core's id and the package's.
void add_topology(Constants& constants, const std::vector<os::DumpedCpu>& cpus) {
  std::set<std::uint32_t> cores;
  std::set<std::uint32_t> packages;
  for (const os::DumpedCpu& cpu : cpus) {
    const os::CpuidLeaf thread = cpu.cpuid(0xb, 0);
    if (cpu.cpuid(0).eax < 0xb || thread.ebx == 0) return;
    cores.insert(thread.edx >> (thread.eax & 0x1f));
    packages.insert(thread.edx >> (cpu.cpuid(0xb, 1).eax & 0x1f));
  }
  constants["#smt_on"] = cores.size() < cpus.size() ? 1 : 0;
  constants["#num_cores"] = static_cast<double>(cores.size());
  constants["#num_packages"] = constants["#num_dies"] = static_cast<double>(packages.size());
}

}  // namespace

std::optional<double> literal(const std::string& name, const Machine& machine,
                              const events::CorePmu& core, const FormulaContext& formula_context) {
  if (const auto given = formula_context.constants.find('#' + name);
      given != formula_context.constants.end())
    return given->second;
  if (name == "smt_on") return machine.files.read_integer("/sys/devices/system/cpu/smt/active") > 0;
  if (name == "core_wide")
    return literal("smt_on", machine, core, formula_context) == 0 ||
           counts_whole_cores(machine, formula_context);
  if (name == "target_cpu" && !formula_context.offline) return formula_context.system_wide;
  if (name == "has_pmem") return machine.files.exists("/sys/firmware/acpi/tables/NFIT");
  if (name == "num_cpus") return unless_zero(cpu_list(machine, "present").size());
  if (name == "num_cpus_online") return unless_zero(cpu_list(machine, "online").size());
  if (name == "num_cores") return count_groups(machine, "thread_siblings");
  if (name == "num_packages") return count_groups(machine, "core_siblings");
  if (name == "num_dies") {
    const auto dies = count_groups(machine, "die_cpus");
    return dies ? dies : count_groups(machine, "core_siblings");
  }
  if (name == "slots") return arm_slots(machine, core);
  if (name != "system_tsc_freq" || machine.vendor == events::Vendor::arm) return std::nullopt;
  const auto own = machine.origin == events::Origin::host
                       ? tsc_frequency([](std::uint32_t leaf) { return os::cpuid(leaf); })
                       : std::nullopt;
  return own ? own : frequency_in_name(machine.cpu);
}

Constants constants_of_dump(const std::string& path) {
  Constants constants;
  if (path.empty()) return constants;
  const auto cpus = os::read_cpuid_dump(path);
  if (!cpus) return constants;
  constants["#num_cpus"] = constants["#num_cpus_online"] = static_cast<double>(cpus->size());
  add_topology(constants, *cpus);
  if (const auto hertz =
          tsc_frequency([&](std::uint32_t leaf) { return cpus->front().cpuid(leaf); }))
    constants["#system_tsc_freq"] = *hertz;
  return constants;
}

}  // namespace perftally::metrics
