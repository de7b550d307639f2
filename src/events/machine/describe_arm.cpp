// Describes an arm64 machine from its sysfs and /proc/cpuinfo.
#include <fmt/core.h>

#include "base/text.hpp"
#include "events/machine/cpu_tables.hpp"
#include "events/machine/describe.hpp"
#include "events/machine/pmu.hpp"

namespace perftally::events {
namespace {

/// Only the kernel can read the number of counters (PMCR_EL0.N). Nearly every core has six, plus
/// the cycle counter.
constexpr CounterSet usual_counters = 0x3f | fixed_counter(0);

std::uint64_t midr_in_cpuinfo(std::string_view cpuinfo, int cpu) {
  std::uint64_t midr = 0;
  bool is_wanted = false;
  for (const std::string_view line : split(cpuinfo, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() != 2) continue;
    const std::string_view key = trim(fields[0]);
    const std::uint64_t value = parse_unsigned(trim(fields[1])).value_or(0);
    if (key == "processor") is_wanted = value == static_cast<std::uint64_t>(cpu);
    if (!is_wanted) continue;
    if (key == "CPU implementer") midr |= value << 24 | 0xf << 16;
    if (key == "CPU variant") midr |= value << 20;
    if (key == "CPU part") midr |= value << 4;
    if (key == "CPU revision") midr |= value;
  }
  return midr;
}

std::uint64_t read_midr(const os::FileTree& files, int cpu) {
  const auto text =
      files.read(fmt::format("/sys/devices/system/cpu/cpu{}/regs/identification/midr_el1", cpu));
  if (const auto midr = parse_unsigned(text.value_or(""))) return *midr;
  return midr_in_cpuinfo(files.read("/proc/cpuinfo").value_or(""), cpu);
}

std::string name_of(std::uint64_t midr) {
  if (const ArmCpu* known = find_arm_cpu(midr)) return std::string{known->name};
  return midr == 0 ? "arm64" : fmt::format("arm64 (MIDR {:#010x})", midr);
}

std::optional<CorePmu> read_core_pmu(const os::FileTree& files, const std::string& name) {
  const std::string directory = fmt::format("{}/{}", pmu_directory, name);
  const auto cpus = os::parse_cpu_list(files.read(directory + "/cpus").value_or(""));
  if (!cpus || cpus->empty()) return std::nullopt;
  const auto type = files.read_integer(directory + "/type");
  if (!type) return std::nullopt;

  CorePmu pmu{.name = name,
              .type = static_cast<std::uint32_t>(*type),
              .cpus = *cpus,
              .counters = usual_counters,
              .midr = read_midr(files, cpus->front())};
  if (const ArmCpu* known = find_arm_cpu(pmu.midr)) {
    pmu.microarchitecture = known->core.microarchitecture;
    pmu.libpfm_pmu = known->core.libpfm_pmu;
  }
  const auto request = parse_field(files.read(directory + "/format/rdpmc").value_or(""));
  if (request && request->word == &Encoding::config1) pmu.user_read_request = request->bits;
  return pmu;
}

}  // namespace

void describe_arm(Machine& machine) {
  machine.arch = "aarch64";
  machine.vendor = Vendor::arm;
  std::vector<std::string> names;
  for (const std::string& entry : machine.files.list(pmu_directory)) {
    auto pmu = read_core_pmu(machine.files, entry);
    if (!pmu) continue;
    names.push_back(name_of(pmu->midr));
    machine.core_pmus.push_back(std::move(*pmu));
  }
  machine.cpu = names.empty() ? name_of(read_midr(machine.files, 0)) : join(names, " + ");
  // If there is one PMU, it also covers the CPUs that come online later.
  if (machine.core_pmus.size() == 1) machine.core_pmus.front().cpus.clear();
}

}  // namespace perftally::events
