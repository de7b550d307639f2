// Describes an x86 machine from CPUID and from the PMUs that its kernel lists in sysfs.
#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "events/machine/cpu_tables.hpp"
#include "events/machine/describe.hpp"
#include "kmod/pmu/layout.h"

namespace perftally::events {
namespace {

constexpr std::uint32_t extended = 0x8000'0000;
constexpr std::array<std::string_view, 3> hybrid_pmus = {"cpu_core", "cpu_atom", "cpu_lowpower"};

constexpr bool bit(std::uint32_t value, unsigned position) { return (value >> position & 1) != 0; }

/// Reads one CPU's CPUID, dumped or live. A leaf beyond the highest reads as 0 here, although a
/// real Intel CPU would repeat its highest leaf.
class Cpuid {
 public:
  explicit Cpuid(const os::DumpedCpu* dumped)
      : dumped_(dumped), first_(ask(0, 0)), highest_extended_(ask(extended, 0).eax) {}

  [[nodiscard]] os::CpuidLeaf leaf(std::uint32_t number, std::uint32_t subleaf = 0) const {
    if (number == 0) return first_;
    if (number == extended) return {.eax = highest_extended_};
    const std::uint32_t highest = number >= extended ? highest_extended_ : first_.eax;
    return number <= highest ? ask(number, subleaf) : os::CpuidLeaf{};
  }

 private:
  [[nodiscard]] os::CpuidLeaf ask(std::uint32_t number, std::uint32_t subleaf) const {
    return dumped_ != nullptr ? dumped_->cpuid(number, subleaf) : os::cpuid(number, subleaf);
  }

  const os::DumpedCpu* dumped_;
  os::CpuidLeaf first_;
  std::uint32_t highest_extended_;
};

std::string as_text(std::initializer_list<std::uint32_t> registers) {
  std::string text;
  for (std::uint32_t value : registers) {
    for (; value != 0; value >>= 8) text += static_cast<char>(value & 0xff);
  }
  return printable(text);
}

std::string brand_of(const Cpuid& cpu) {
  std::string brand;
  for (std::uint32_t number = extended + 2; number <= extended + 4; ++number) {
    const auto part = cpu.leaf(number);
    brand += as_text({part.eax, part.ebx, part.ecx, part.edx});
  }
  // Older CPUs pad the middle of their name.
  const auto are_blanks = [](char a, char b) { return a == ' ' && b == ' '; };
  brand.erase(std::unique(brand.begin(), brand.end(), are_blanks), brand.end());
  return std::string{trim(brand)};
}

void identify(Machine& machine, const Cpuid& cpu) {
  const auto vendor = cpu.leaf(0);
  const auto version = cpu.leaf(1);
  X86Id& id = machine.x86;
  id.vendor = as_text({vendor.ebx, vendor.edx, vendor.ecx});
  id.stepping = version.eax & 0xf;
  id.model = version.eax >> 4 & 0xf;
  id.family = version.eax >> 8 & 0xf;
  if (id.family == 0xf) id.family += version.eax >> 20 & 0xff;
  if (id.family >= 6) id.model |= version.eax >> 12 & 0xf0;

  if (id.vendor == "GenuineIntel") machine.vendor = Vendor::intel;
  if (id.vendor == "AuthenticAMD" || id.vendor == "HygonGenuine") machine.vendor = Vendor::amd;
  machine.arch = "x86_64";
  machine.under_hypervisor = bit(version.ecx, 31);
  machine.cpu = brand_of(cpu);
  if (machine.cpu.empty()) {
    machine.cpu = fmt::format("{} family {:#x} model {:#x}", id.vendor, id.family, id.model);
  }
}

bool is_hybrid(const Cpuid& cpu) { return bit(cpu.leaf(7).edx, 15); }
bool is_atom(const Cpuid& cpu) { return cpu.leaf(0x1a).eax >> 24 == 0x20; }

/// Unless `is_own` (see describe_core), the result has only the counters that all core types have.
pmu_layout layout_of(const Cpuid& cpu, bool is_own) {
  struct Asked {
    const Cpuid& cpu;
    bool is_own;
  } asked{cpu, is_own};
  pmu_port port{.context = &asked};
  port.cpuid = [](void* context, std::uint32_t number, std::uint32_t subleaf) {
    const Asked& self = *static_cast<Asked*>(context);
    const auto leaf =
        number == 0x23 && !self.is_own ? os::CpuidLeaf{} : self.cpu.leaf(number, subleaf);
    return pmu_cpuid{leaf.eax, leaf.ebx, leaf.ecx, leaf.edx};
  };
  pmu_layout layout{};
  pmu_describe(&port, &layout);
  return layout;
}

CounterSet counters_of(const Machine& machine, const CorePmu& pmu, const pmu_layout& layout) {
  if (pmu.name != "cpu" && (layout.traits & PMU_OWN_COUNTERS) == 0) {
    if (const auto known = hybrid_counters(pmu.microarchitecture)) return *known;
  }
  if ((layout.counters & general_counters) != 0) return layout.counters;
  // The kernel has a PMU that CPUID does not describe. Assume the fewest counters of any CPU.
  return machine.vendor == Vendor::amd ? 0xf : 0x3;
}

/// Leaf 0xA reports the events common to all types of core, and leaf 0x23 those of this core.
void describe_architectural_events(CorePmu& pmu, const Cpuid& cpu, bool is_own) {
  const os::CpuidLeaf common = cpu.leaf(0xa);
  if ((common.eax & 0xff) == 0) return;
  const std::uint32_t described = (1U << std::min(common.eax >> 24, 31U)) - 1;
  pmu.present_events = ~common.ebx & described;
  pmu.absent_events = ~pmu.present_events & original_architectural_events;

  const bool has_own = is_own && bit(cpu.leaf(7, 1).eax, 8) && bit(cpu.leaf(0x23).eax, 3);
  if (const std::uint32_t own = has_own ? cpu.leaf(0x23, 3).eax : 0; own != 0) {
    pmu.absent_events |= ~own;
    pmu.present_events = ~pmu.absent_events;
  } else if (pmu.name == "cpu" && !pmu.mixes_core_types) {
    pmu.absent_events |= common.ebx & described;
  }
}

/// A kernel that is older than a hybrid CPU gives it one PMU. A hypervisor may hide the hybrid bit,
/// and still move the guest between types of core.
bool mixes_core_types(const Machine& machine, const CorePmu& pmu, const Cpuid& cpu,
                      const X86Cpu* known) {
  if (machine.vendor != Vendor::intel || machine.emulated_pmu || pmu.name != "cpu") return false;
  const bool is_hybrid_model = known != nullptr && !known->atom.microarchitecture.empty();
  return (machine.under_hypervisor && is_hybrid_model) || is_hybrid(cpu);
}

/// `is_own` says that `cpu` is one of this PMU's cores. Otherwise `cpu` may be any type of core.
void describe_core(const Machine& machine, CorePmu& pmu, const Cpuid& cpu, bool is_own) {
  const X86Cpu* known = find_x86_cpu(machine.vendor, machine.x86);
  pmu.mixes_core_types = mixes_core_types(machine, pmu, cpu, known);
  if (pmu.mixes_core_types) {
    known = nullptr;
    is_own = false;
  } else {
    pmu.atom = pmu.name == "cpu" ? is_atom(cpu) : pmu.name != "cpu_core";
  }
  const pmu_layout layout = layout_of(cpu, is_own);
  pmu.model_masked = !machine.emulated_pmu && (layout.traits & PMU_MODEL_MASKED) != 0;
  if (known != nullptr && !pmu.model_masked) {
    CoreNames names = known->core;
    if (pmu.atom && !known->atom.microarchitecture.empty()) names = known->atom;
    if (pmu.name == "cpu_lowpower") names = known->low_power;
    pmu.microarchitecture = names.microarchitecture;
    pmu.libpfm_pmu = names.libpfm_pmu;
  }
  pmu.counters = counters_of(machine, pmu, layout);
  if (machine.vendor == Vendor::intel && !machine.emulated_pmu)
    describe_architectural_events(pmu, cpu, is_own);
}

std::optional<CorePmu> read_pmu(const os::FileTree& files, std::string_view name) {
  const auto type = files.read_integer(fmt::format("{}/{}/type", pmu_directory, name));
  if (!type) return std::nullopt;
  CorePmu pmu{.name = std::string{name}, .type = static_cast<std::uint32_t>(*type)};
  if (name == "cpu") return pmu;
  const auto text = files.read(fmt::format("{}/{}/cpus", pmu_directory, name));
  pmu.cpus = os::parse_cpu_list(text.value_or("")).value_or(os::CpuList{});
  if (pmu.cpus.empty()) return std::nullopt;  // Every core of this type is offline.
  return pmu;
}

std::vector<CorePmu> pmus_in_sysfs(const Machine& machine) {
  if (auto only = read_pmu(machine.files, "cpu")) return {std::move(*only)};
  std::vector<CorePmu> pmus;
  if (machine.vendor != Vendor::intel) return pmus;
  for (const std::string_view name : hybrid_pmus) {
    if (auto pmu = read_pmu(machine.files, name)) pmus.push_back(std::move(*pmu));
  }
  return pmus;
}

/// The PMUs that Linux would register for a hybrid CPU.
std::vector<CorePmu> hybrid_pmus_in(const Machine& machine, std::span<const os::DumpedCpu> dump) {
  constexpr std::uint32_t crestmont = 0x2000'0002;
  const X86Cpu* known = find_x86_cpu(machine.vendor, machine.x86);
  const bool three_types = known != nullptr && !known->low_power.microarchitecture.empty();
  // The kernel assigns the type numbers of the E-core PMUs at boot. 10 and 11 are typical.
  std::vector<CorePmu> pmus = {{.name = std::string{hybrid_pmus[0]}, .type = PERF_TYPE_RAW},
                               {.name = std::string{hybrid_pmus[1]}, .type = 10},
                               {.name = std::string{hybrid_pmus[2]}, .type = 11}};
  for (const os::DumpedCpu& dumped : dump) {
    const Cpuid cpu{&dumped};
    const bool low_power = three_types && cpu.leaf(0x1a).eax == crestmont;
    pmus[low_power ? 2 : (is_atom(cpu) ? 1 : 0)].cpus.push_back(dumped.number);
  }
  std::erase_if(pmus, [](const CorePmu& pmu) { return pmu.cpus.empty(); });
  return pmus;
}

std::vector<CorePmu> pmus_in_cpuid(const Machine& machine, const Cpuid& cpu,
                                   std::span<const os::DumpedCpu> dump) {
  if (layout_of(cpu, false).counters == 0) return {};
  if (is_hybrid(cpu)) return hybrid_pmus_in(machine, dump);
  return {{.name = "cpu", .type = PERF_TYPE_RAW}};
}

}  // namespace

void describe_x86(Machine& machine, std::span<const os::DumpedCpu> dump) {
  const Cpuid first{dump.empty() ? nullptr : &dump.front()};
  identify(machine, first);
  machine.core_pmus = pmus_in_sysfs(machine);
  machine.emulated_pmu =
      !machine.core_pmus.empty() &&
      machine.files.exists(fmt::format("{}/{}", pmu_directory, emulated_pmu_mark));
  // A sandbox with no sysfs may still allow counting.
  if (machine.core_pmus.empty() && machine.origin != Origin::snapshot &&
      !machine.files.exists(pmu_directory)) {
    machine.core_pmus = pmus_in_cpuid(machine, first, dump);
  }
  for (CorePmu& pmu : machine.core_pmus) {
    const auto own = std::ranges::find_if(dump, [&](const os::DumpedCpu& dumped) {
      return std::ranges::binary_search(pmu.cpus, dumped.number);
    });
    if (own != dump.end()) {
      describe_core(machine, pmu, Cpuid{&*own}, true);
    } else {
      describe_core(machine, pmu, first, pmu.cpus.empty());
    }
  }
}

}  // namespace perftally::events
