#include "engines/bpf/rights.hpp"

#include <fmt/core.h>
#include <linux/capability.h>

#include "base/text.hpp"
#include "os/process_info.hpp"

namespace perftally::bpf {

Rights Rights::of(std::string_view process, const os::FileTree& files, std::string_view set) {
  // The order matters: a process can gain capabilities by entering a user namespace or running a
  // setuid program, so the namespace and the user are read afterwards.
  const std::uint64_t held = parse_unsigned(os::status_field(files, process, set), 16).value_or(0);
  // Only the first namespace, or one that root made to be like it, maps every user.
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
