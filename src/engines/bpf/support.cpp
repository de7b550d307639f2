// What the bpf engine needs, judged without loading a program or making a map.
#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "base/text.hpp"
#include "engines/bpf/libbpf.hpp"
#include "engines/bpf/meter.hpp"
#include "engines/bpf/rights.hpp"
#include "engines/perf_event/attributes.hpp"
#include "os/descriptor.hpp"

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

/// The kernel answers an unknown command with EINVAL, so any other answer is not from bpf(2).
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
  // Only some distributions' kernels have a level that CAP_PERFMON does not pass.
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

}  // namespace perftally::bpf
