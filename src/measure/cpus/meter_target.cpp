#include "measure/cpus/meter_target.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "os/process_info.hpp"

namespace perftally::tool {
namespace {

Result<void> check_online(const os::CpuList& cpus, const os::FileTree& files) {
  const os::CpuList online = os::online_cpus(files);
  for (const int cpu : cpus) {
    if (std::ranges::binary_search(online, cpu)) continue;
    const std::string directory = fmt::format("/sys/devices/system/cpu/cpu{}", cpu);
    const std::string choose = "choose from " + os::format_cpu_list(online);
    if (!files.exists(directory))
      return Error{Errc::not_found, fmt::format("-C: there is no CPU {}", cpu), choose};
    return Error{Errc::not_found, fmt::format("-C: CPU {} is offline", cpu),
                 fmt::format("{}, or write 1 to {}/online", choose, directory)};
  }
  return {};
}

}  // namespace

Result<MeterTarget> meter_target(const os::CpuList& cpus, const std::string& cgroups,
                                 const os::FileTree& files) {
  PERFTALLY_TRY(check_online(cpus, files));
  MeterTarget target{.cpus = cpus};
  if (cgroups.empty()) return target;
  auto selection = os::CgroupSelection::parse(cgroups, files);
  PERFTALLY_TRY(selection);
  target.cgroups = std::move(*selection);
  return target;
}

}  // namespace perftally::tool
