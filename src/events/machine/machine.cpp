#include "events/machine/machine.hpp"

#include <algorithm>

#include "events/machine/describe.hpp"
#include "os/cpuid.hpp"

namespace perftally::events {
namespace {

/// Nothing can lie below a device, so a dump's machine never sees the files of the host.
constexpr const char* no_files = "/dev/null";

Machine with_files(os::FileTree files, Origin origin) {
  Machine machine;
  machine.files = std::move(files);
  machine.origin = origin;
  return machine;
}

void read_watchdog(Machine& machine) {
  machine.nmi_watchdog =
      !machine.core_pmus.empty() && machine.files.read_integer("/proc/sys/kernel/nmi_watchdog") > 0;
}

Result<Machine> describe_dumped(const std::string& path, Machine machine) {
  const auto cpus = os::read_cpuid_dump(path);
  PERFTALLY_TRY(cpus);
  describe_x86(machine, *cpus);
  read_watchdog(machine);
  return machine;
}

}  // namespace

const CorePmu* Machine::core_pmu(std::string_view name) const {
  const auto found = std::ranges::find(core_pmus, name, &CorePmu::name);
  return found == core_pmus.end() ? nullptr : &*found;
}

std::string_view Machine::no_pmu_reason() const {
  return under_hypervisor ? "this VM exposes no PMU" : "this machine exposes no PMU";
}

Machine Machine::host() {
  Machine machine = with_files({}, Origin::host);
#if defined(__x86_64__)
  describe_x86(machine, {});
#else
  describe_arm(machine);
#endif
  read_watchdog(machine);
  return machine;
}

Machine Machine::without_kernel() { return with_files(os::FileTree{no_files}, Origin::dump); }

Result<Machine> Machine::from_cpuid_dump(const std::string& path) {
  return describe_dumped(path, without_kernel());
}

Result<Machine> Machine::from_cpuid_dump(const std::string& path, const std::string& root) {
  return describe_dumped(path, with_files(os::FileTree{root}, Origin::snapshot));
}

Machine Machine::from_arm_tree(const std::string& root) {
  Machine machine = with_files(os::FileTree{root}, Origin::snapshot);
  describe_arm(machine);
  read_watchdog(machine);
  return machine;
}

}  // namespace perftally::events
