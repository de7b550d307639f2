#include "engines/direct/diagnosis.hpp"

#include <fmt/core.h>

#include "events/machine/machine.hpp"

namespace perftally::direct {
namespace {

constexpr const char* watchdog_fix = "sudo sysctl kernel.nmi_watchdog=0";

/// The path of the `rdpmc` file. On a hybrid CPU, cpu_core's applies to all cores.
std::string rdpmc_setting(const os::FileTree& files) {
  const bool hybrid = files.exists(fmt::format("{}/cpu_core", events::pmu_directory));
  return fmt::format("{}/{}/rdpmc", events::pmu_directory, hybrid ? "cpu_core" : "cpu");
}

}  // namespace

std::optional<std::int64_t> read_rdpmc_setting(const os::FileTree& files) {
  return files.read_integer(rdpmc_setting(files));
}

Result<void> check_rdpmc_setting(const os::FileTree& files) {
  const std::string path = rdpmc_setting(files);
  if (const auto setting = read_rdpmc_setting(files)) {
    return *setting == 2 ? Result<void>{} : rdpmc_is_off(files);
  }
  if (files.exists(path)) {
    return Error{Errc::permission, "only root can see whether rdpmc is allowed",
                 "run as root, or load perftally's module"};
  }
  return Error{Errc::unsupported, fmt::format("rdpmc cannot be allowed: there is no {}", path),
               "mount /sys, or see in dmesg why the kernel drives no PMU"};
}

Result<void> check_msr_writes(const os::FileTree& files) {
  const auto lockdown = files.read("/sys/kernel/security/lockdown");
  if (lockdown && lockdown->find("[none]") == std::string::npos) return locked_down();
  if (files.read("/sys/module/msr/parameters/allow_writes") == "off") {
    return Error{Errc::permission, "msr.allow_writes is off",
                 "as root, echo on > /sys/module/msr/parameters/allow_writes"};
  }
  return {};
}

bool watchdog_is_on(const os::FileTree& files) {
  return files.read_integer("/proc/sys/kernel/nmi_watchdog").value_or(0) != 0;
}

Error no_counters(const pmu_layout& layout) {
  if (layout.vendor == PMU_OTHER_VENDOR) {
    return {Errc::unsupported, "the direct engine is for Intel and AMD CPUs", "use --engine perf"};
  }
  if ((layout.traits & PMU_UNDER_HYPERVISOR) != 0) {
    return {Errc::unsupported, "this VM exposes no PMU",
            fmt::format("enable the hypervisor's virtual PMU{}, or use --engine soft",
                        layout.vendor == PMU_AMD ? " with the CPU flag perfctr_core" : "")};
  }
  return {Errc::unsupported,
          fmt::format("this CPU's PMU is of version {}, and the direct engine needs 2 or later",
                      layout.version),
          "use --engine perf"};
}

Error registers_ignore_writes() {
  return {Errc::unsupported,
          "the counters' registers forget what is written, so a hypervisor exposes no PMU",
          "enable the hypervisor's virtual PMU, or use --engine soft"};
}

Error register_faulted(int cpu) {
  return {Errc::io, fmt::format("a counter register of CPU {} faulted, though CPUID names it", cpu),
          "under a hypervisor, enable its virtual PMU; else use --engine perf"};
}

Error locked_down() {
  return {Errc::permission, "kernel lockdown forbids writing to /dev/cpu/N/msr",
          "sign and load perftally's module, or turn Secure Boot off"};
}

Error rdpmc_is_off(const os::FileTree& files) {
  return {Errc::permission, "rdpmc is not allowed in every process",
          fmt::format("as root, echo 2 > {}", rdpmc_setting(files))};
}

Error rdpmc_faults() {
  return {Errc::unsupported, "the rdpmc instruction faults, so a hypervisor does not offer it",
          "enable the hypervisor's virtual PMU, or use --engine perf"};
}

Error perf_has_the_counters(const os::FileTree& files) {
  if (watchdog_is_on(files)) {
    return {Errc::resources, "the NMI watchdog holds a counter, and so reserves them all",
            watchdog_fix};
  }
  return {Errc::resources, "perf_event has reserved the counters",
          "end the programs that have hardware events open, or use --engine perf"};
}

Error needs_extra_register() {
  return {Errc::unsupported, "it needs a register besides the counter's own", "use --engine perf"};
}

Error no_free_counter(int cpu, const pmu_layout& layout, const os::FileTree& files) {
  std::string cause = fmt::format("CPU {} has no free counter for it", cpu);
  if ((layout.traits & PMU_TSX_TAKES_COUNTER_3) != 0) cause += " (TSX would corrupt counter 3)";
  if ((layout.traits & PMU_SIBLING_LEAKS) != 0)
    cause += " (events D0 to D3 take a counter on both threads of a core)";
  if (watchdog_is_on(files)) {
    return {Errc::resources, cause + ", and the NMI watchdog holds one", watchdog_fix};
  }
  return {Errc::resources, cause,
          "count fewer events, or end the other programs that count on this CPU"};
}

}  // namespace perftally::direct
