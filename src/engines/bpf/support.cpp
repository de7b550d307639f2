// Checks the capabilities and kernel features that the bpf engine needs, without loading anything.
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "base/text.hpp"
#include "engines/bpf/libbpf.hpp"
#include "engines/bpf/meter.hpp"
#include "engines/bpf/rights.hpp"
#include "engines/perf_event/attributes.hpp"
#include "os/descriptor.hpp"
#include "os/process_info.hpp"

namespace perftally::bpf {
namespace {

Result<void> check_capabilities(const os::FileTree& files) {
  const Rights rights = Rights::of("self", files);
  if (rights.confined) {
    return Error{Errc::permission, "missing CAP_BPF, CAP_PERFMON outside this user namespace",
                 "run it on the host, or in a container without a user namespace"};
  }
  std::vector<std::string> missing;
  if (!rights.bpf) missing.emplace_back("CAP_BPF");
  if (!rights.perfmon) missing.emplace_back("CAP_PERFMON");
  if (missing.empty()) return {};
  return Error{Errc::permission, "missing " + join(missing, ", "),
               "run as root, or with both CAP_BPF and CAP_PERFMON"};
}

/// bpf(2) answers an unknown command with EINVAL. Any other error means it is blocked or absent.
Result<void> check_system_call(const os::FileTree& files) {
  if (syscall(SYS_bpf, -1, nullptr, 0) >= 0 || errno == EINVAL) return {};
  const int refusal = errno;
  if (refusal == ENOSYS && !files.exists("/proc/sys/kernel/unprivileged_bpf_disabled")) {
    return Error{Errc::unsupported, "this kernel has no bpf(2)",
                 "use one built with CONFIG_BPF_SYSCALL"};
  }
  return Error{Errc::permission, "a seccomp filter or a security module blocks bpf(2)",
               "allow that call in the container's or service's profile"};
}

Result<void> check_perf_events(os::Kernel& kernel, const os::FileTree& files) {
  if (kernel.perf_event_open_barrier() != 0) {
    return Error{Errc::permission, "a seccomp filter blocks perf_event_open",
                 "allow that call in the container's or service's profile"};
  }
  // Only some distributions add a level 3 or 4, at which CAP_PERFMON may not be enough.
  const auto level = files.read_integer("/proc/sys/kernel/perf_event_paranoid").value_or(0);
  if (level < 3) return {};
  const os::Descriptor opened{kernel.perf_event_open(perf_event::dummy_event(), 0, -1, -1)};
  if (opened.get() != -EACCES) return {};
  return Error{Errc::permission,
               fmt::format("perf_event_paranoid is {}, where CAP_PERFMON is not enough", level),
               "sudo sysctl kernel.perf_event_paranoid=2, or run as root"};
}

Result<void> check_kernel(const os::FileTree& files) {
  const std::string lockdown = files.read("/sys/kernel/security/lockdown").value_or("");
  if (lockdown.find("[confidentiality]") != std::string::npos) {
    return Error{Errc::permission, "the kernel's lockdown forbids BPF programs to read its memory",
                 "boot with lockdown=integrity"};
  }
  if (files.exists("/sys/kernel/btf/vmlinux")) return {};
  return Error{Errc::unsupported, "the kernel's BTF is missing: no /sys/kernel/btf/vmlinux",
               "use a kernel built with CONFIG_DEBUG_INFO_BTF"};
}

}  // namespace

Result<void> check_support() {
  const os::FileTree files;
  PERFTALLY_TRY(check_capabilities(files));
  PERFTALLY_TRY(check_system_call(files));
  PERFTALLY_TRY(check_perf_events(os::Kernel::host(), files));
  PERFTALLY_TRY(check_kernel(files));
  PERFTALLY_TRY(Libbpf::load());
  return {};
}

Rights Rights::of(std::string_view process, const os::FileTree& files, std::string_view set) {
  // The order matters: a process can gain capabilities by entering a user namespace or running a
  // setuid program, so the namespace and the user are read afterwards.
  const std::uint64_t held = parse_unsigned(os::status_field(files, process, set), 16).value_or(0);
  // Only the initial user namespace maps every user id, unless root made one like it.
  const auto map = files.read(fmt::format("/proc/{}/uid_map", process));
  if (map && !map->ends_with(" 4294967295")) return {.confined = true};
  if (held == 0 || (!map && files.exists("/proc/self/uid_map"))) return {};

  const auto has = [&](int capability) {
    return ((held >> capability | held >> CAP_SYS_ADMIN) & 1) != 0;
  };
  Rights rights{.bpf = has(CAP_BPF), .perfmon = has(CAP_PERFMON)};
  const std::string line = os::status_field(files, process, "Uid:");
  const auto ids = split(line, '\t');
  if (const auto effective = ids.size() > 1 ? parse_unsigned(ids[1], 10) : std::nullopt)
    rights.user = static_cast<uid_t>(*effective);
  return rights;
}

}  // namespace perftally::bpf
