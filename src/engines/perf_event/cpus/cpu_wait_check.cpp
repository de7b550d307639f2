#include "engines/perf_event/cpus/cpu_wait_check.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "engines/perf_event/cpus/cpu_counters.hpp"

namespace perftally::perf_event {

bool CgroupTimeCheck::is_needed(const Layout& layout, const os::Cgroup& cgroup,
                                const os::FileTree& files) {
  constexpr std::uint64_t machines_root = 1;  // No CPU ever leaves the root cgroup.
  const auto is_hardware = [](const CounterInfo& counter) { return counter.encoding.is_core(); };
  if (cgroup.id == machines_root || std::ranges::none_of(layout.counters, is_hardware))
    return false;
  const auto release = files.read("/proc/sys/kernel/osrelease");
  return release && strverscmp(release->c_str(), "6.2") < 0;
}

Result<CgroupTimeCheck> CgroupTimeCheck::open(int cpu, int cgroup, os::Kernel& kernel,
                                              const events::Machine& machine) {
  const perf_event_attr switches{
      .type = PERF_TYPE_SOFTWARE,
      .size = sizeof switches,
      .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
      .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING};
  auto opened = open_software_event(switches, cpu, cgroup, -1, kernel, machine);
  PERFTALLY_TRY(opened);
  CgroupTimeCheck check;
  check.switches_ = std::move(*opened);
  return check;
}

void CgroupTimeCheck::read(os::Kernel& kernel) {
  // The worst case is a VM, where each counter access traps. On bare metal it is about 1 us.
  constexpr std::uint64_t most_ns_per_switch = 100'000;
  std::array<std::uint64_t, 3> words{};
  if (kernel.read(switches_.get(), words) != sizeof words) {
    most_false_ns_ = ~std::uint64_t{0};
    return;
  }
  const Reading before = std::exchange(total_, {words[0], words[1], words[2]});
  const bool software_went_first =
      total_.running_ns - before.running_ns < total_.enabled_ns - before.enabled_ns;
  most_false_ns_ = software_went_first ? 0 : (total_.value - before.value) * most_ns_per_switch;
}

bool CgroupTimeCheck::may_inflate(const Usage& usage) const {
  return std::min(usage.enabled_ns - usage.running_ns, most_false_ns_) > usage.enabled_ns / 1000;
}

}  // namespace perftally::perf_event
