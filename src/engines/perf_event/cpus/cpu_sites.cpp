#include "engines/perf_event/cpus/cpu_sites.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

namespace perftally::perf_event {
namespace {

std::string uncore_of(const events::Group& group) {
  const events::Encoding& leader = group.members.front().encoding;
  return leader.kind == events::PmuKind::uncore ? leader.pmu : "";
}

/// The CPUs among `others` whose sysfs `file` has the same content as that of `cpu`.
os::CpuList sharing(int cpu, os::CpuList others, const char* file, const os::FileTree& files) {
  const auto id = [&](int one) {
    return files.read(fmt::format("/sys/devices/system/cpu/cpu{}/{}", one, file));
  };
  const auto own = id(cpu);
  std::erase_if(others, [&](int other) { return id(other) != own; });
  return others;
}

/// sysfs does not say which CPUs an uncore PMU covers, so take the CPU of its mask that is closest
/// in the topology, within the same package.
std::optional<int> nearest_in_mask(int cpu, const os::CpuList& mask, const os::FileTree& files) {
  os::CpuList near = sharing(cpu, mask, "topology/physical_package_id", files);
  for (const char* level :
       {"topology/die_id", "cache/index3/id", "topology/cluster_id", "topology/core_id"}) {
    if (near.size() < 2) break;
    if (os::CpuList nearer = sharing(cpu, near, level, files); !nearer.empty()) near = nearer;
  }
  return near.empty() ? std::nullopt : std::optional{near.front()};
}

/// Maps each needed CPU of the mask to the one of `cpus` under which its counts are reported.
std::map<int, int> reporting_cpus(const os::CpuList& cpus, const os::CpuList& mask,
                                  const os::FileTree& files) {
  std::map<int, int> found;
  for (const int cpu : os::intersect(cpus, mask)) found[cpu] = cpu;
  for (const int cpu : cpus) {
    if (found.size() == mask.size()) break;
    if (found.contains(cpu)) continue;
    if (const auto other = nearest_in_mask(cpu, mask, files)) found.emplace(*other, cpu);
  }
  return found;
}

}  // namespace

void read_uncore_masks(const events::Plan& plan, const os::FileTree& files, UncoreMasks& masks) {
  for (const events::Group& group : plan.groups) {
    const std::string pmu = uncore_of(group);
    if (pmu.empty()) continue;
    const auto text = files.read(fmt::format("{}/{}/cpumask", events::pmu_directory, pmu));
    if (const auto mask = text ? os::parse_cpu_list(*text) : std::nullopt) masks[pmu] = *mask;
  }
}

std::vector<CounterSite> sites_for(const os::CpuList& cpus, const UncoreMasks& masks,
                                   const os::FileTree& files) {
  std::vector<CounterSite> sites;
  for (const int cpu : cpus) sites.push_back({.cpu = cpu, .opened_on = cpu});
  for (const auto& [pmu, mask] : masks) {
    for (const auto& [opened_on, cpu] : reporting_cpus(cpus, mask, files)) {
      sites.push_back({cpu, pmu, opened_on});
    }
  }
  std::ranges::sort(sites);
  return sites;
}

bool belongs(const events::Event& event, const CounterSite& site, const events::Machine& machine) {
  const auto covers = [&](const events::CorePmu& pmu) {
    return pmu.cpus.empty() || std::ranges::binary_search(pmu.cpus, site.cpu);
  };
  return std::ranges::any_of(event.encodings, [&](const events::Encoding& encoding) {
    if (encoding.kind == events::PmuKind::uncore) return encoding.pmu == site.uncore;
    if (!site.uncore.empty()) return false;
    const events::CorePmu* pmu = machine.core_pmu(encoding.pmu);
    // If no known PMU covers this CPU, its type of core was offline at planning time. The event
    // then belongs here, and is reported as missing.
    return pmu == nullptr || covers(*pmu) || std::ranges::none_of(machine.core_pmus, covers);
  });
}

events::Plan part_of(const events::Plan& plan, const std::string& uncore) {
  events::Plan part{.events = plan.events};
  std::ranges::copy_if(plan.groups, std::back_inserter(part.groups),
                       [&](const events::Group& group) { return uncore_of(group) == uncore; });
  return part;
}

}  // namespace perftally::perf_event
