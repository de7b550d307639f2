#include "events/machine/machine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "events/machine/describe.hpp"
#include "os/cpuid.hpp"

namespace perftally::events {
namespace {

/// A root with no files below it, so that a dump's machine never sees the host's /sys.
constexpr const char* no_files = "/dev/null";

}  // namespace

void read_watchdog(Machine& machine) {
  machine.nmi_watchdog =
      !machine.core_pmus.empty() && machine.files.read_integer("/proc/sys/kernel/nmi_watchdog") > 0;
}

const CorePmu* Machine::core_pmu(std::string_view name) const {
  const auto found = std::ranges::find(core_pmus, name, &CorePmu::name);
  return found == core_pmus.end() ? nullptr : &*found;
}

std::optional<std::string> Machine::read_pmu_file(std::string_view pmu,
                                                  std::string_view file) const {
  return files.read(fmt::format("{}/{}/{}", pmu_directory, pmu, file));
}

std::string_view Machine::no_pmu_reason() const {
  return under_hypervisor ? "this VM exposes no PMU" : "this machine exposes no PMU";
}

Machine Machine::host() {
  Machine machine{.origin = Origin::host};
#if defined(__x86_64__)
  describe_x86(machine, {});
#else
  describe_arm(machine);
#endif
  read_watchdog(machine);
  return machine;
}

Machine Machine::without_kernel() {
  return {.files = os::FileTree{no_files}, .origin = Origin::dump};
}

Result<Machine> Machine::from_cpuid_dump(const std::string& path) {
  const auto cpus = os::read_cpuid_dump(path);
  PERFTALLY_TRY(cpus);
  Machine machine = without_kernel();
  describe_x86(machine, *cpus);
  return machine;
}

}  // namespace perftally::events
