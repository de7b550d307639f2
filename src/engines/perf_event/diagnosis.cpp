#include "engines/perf_event/diagnosis.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <cerrno>

namespace perftally::perf_event {
namespace {

using events::PmuKind;

std::optional<std::int64_t> paranoid_level(const events::Machine& machine) {
  return machine.files.read_integer("/proc/sys/kernel/perf_event_paranoid");
}

Error diagnose_barrier(int errno_value, const events::Machine& machine) {
  if (errno_value == ENOSYS && !paranoid_level(machine)) {
    return {Errc::unsupported, "unsupported: this kernel has no perf_event interface",
            "use a kernel built with CONFIG_PERF_EVENTS"};
  }
  return {Errc::permission, "denied: a seccomp filter blocks perf_event_open",
          "allow that call in the container's or service's seccomp profile"};
}

Error diagnose_denial(const OpenFailure& failure, const events::Machine& machine) {
  const std::int64_t level = paranoid_level(machine).value_or(-1);
  if (level > 0 && failure.whole_cpu) {
    return {Errc::permission,
            fmt::format("denied: perf_event_paranoid is {}, which forbids counting a CPU", level),
            fmt::format(
                "run as root{}, or sudo sysctl kernel.perf_event_paranoid=0",
                level > 2 ? " (at this level CAP_PERFMON is not enough)" : " or with CAP_PERFMON")};
  }
  if (machine.emulated_pmu && failure.kind == PmuKind::core && failure.counts_kernel) {
    return {Errc::unsupported, fmt::format("unsupported: {}", no_emulated_kernel_mode),
            "count user mode with :u"};
  }
  if (level > 2) {
    // Debian and Ubuntu add this level. CAP_PERFMON does not override it.
    return {Errc::permission,
            fmt::format("denied: perf_event_paranoid is {}, which allows no counting", level),
            "sudo sysctl kernel.perf_event_paranoid=2"};
  }
  if (level == 2 && failure.counts_kernel) {
    return {Errc::permission, "denied: perf_event_paranoid is 2, which forbids kernel counting",
            fmt::format("{}sudo sysctl kernel.perf_event_paranoid=1",
                        failure.useful_in_user_mode ? "count user mode with :u, or " : "")};
  }
  if (level > 0 && failure.any_thread) return any_thread_denial(machine);
  if (failure.another_process) {
    return {Errc::permission, "denied: the target is another user's, or may not be traced",
            "run as its user, or with CAP_PERFMON"};
  }
  return {Errc::permission, "denied: the event needs privileges, or a security module forbids it",
          "run with CAP_PERFMON"};
}

Error diagnose_absence(const OpenFailure& failure, const events::Machine& machine) {
  if (failure.kind != PmuKind::core) return {Errc::unsupported, "unsupported by this kernel"};
  if (machine.core_pmus.empty()) {
    return {Errc::unsupported, "unsupported: this machine exposes no PMU"};
  }
  if (failure.errno_value == EOPNOTSUPP && failure.only_guests) {
    return {Errc::unsupported,
            "unsupported: the host cannot count inside guests, as when a VM has a mediated PMU",
            "count from inside the VM"};
  }
  return {Errc::unsupported, "unsupported on this CPU"};
}

Error diagnose_invalid(const OpenFailure& failure) {
  switch (failure.kind) {
    case PmuKind::breakpoint:
      return {Errc::unsupported, "unsupported: the CPU cannot watch this address in this way",
              "align the address to the length; on x86 use w or rw, not r"};
    case PmuKind::core:
      return {Errc::unsupported, "unsupported: the kernel rejects this encoding on this CPU"};
    default:
      return {Errc::unsupported, "unsupported: the PMU rejects these terms or modifiers",
              "drop the modifiers; many PMUs cannot tell user from kernel mode"};
  }
}

}  // namespace

Error diagnose(const OpenFailure& failure, os::Kernel& kernel, const events::Machine& machine) {
  if (const int barrier = kernel.perf_event_open_barrier()) {
    return diagnose_barrier(barrier, machine);
  }
  switch (failure.errno_value) {
    case EACCES:
    case EPERM:
      return diagnose_denial(failure, machine);
    case ENOENT:
    case ENODEV:
    case ENXIO:
    case EOPNOTSUPP:
      return diagnose_absence(failure, machine);
    case EINVAL:
      return diagnose_invalid(failure);
    case ENOSPC:
      return {Errc::resources, "no debug register or counter is free", "ask for fewer events"};
    case EBUSY:
      return {Errc::resources, "another program holds the PMU for itself", "stop that program"};
    default:
      return system_error(failure.errno_value, "perf_event_open failed");
  }
}

Error any_thread_denial(const events::Machine& machine) {
  return {Errc::permission,
          fmt::format("perf_event_paranoid is {}, which forbids counting both threads of a core "
                      "(AnyThread)",
                      paranoid_level(machine).value_or(2)),
          "run with CAP_PERFMON, or sudo sysctl kernel.perf_event_paranoid=0"};
}

std::string user_only_note(const events::Machine& machine, std::string_view verb) {
  return fmt::format(
      "kernel mode is not {}: perf_event_paranoid is {}; "
      "fix: sudo sysctl kernel.perf_event_paranoid=1",
      verb, paranoid_level(machine).value_or(2));
}

Error out_of_descriptors(std::size_t needed) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return {Errc::resources,
          fmt::format("these counters need {} file descriptors, and the limit is {} in all", needed,
                      limit.rlim_cur),
          fmt::format("raise it with `ulimit -n {}`, or ask for fewer events",
                      limit.rlim_cur + needed)};
}

}  // namespace perftally::perf_event
