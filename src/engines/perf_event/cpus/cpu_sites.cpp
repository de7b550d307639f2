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

/// Those of `others` for which a file in the CPU's sysfs directory says the same as for `cpu`.
os::CpuList sharing(int cpu, os::CpuList others, const char* file, const os::FileTree& files) {
  const auto id = [&](int one) {
    return files.read(fmt::format("/sys/devices/system/cpu/cpu{}/{}", one, file));
  };
  const auto own = id(cpu);
  std::erase_if(others, [&](int other) { return id(other) != own; });
  return others;
}

/// sysfs does not say what a PMU spans, so take the nearest CPU of its mask in the same package.
std::optional<int> stand_in(int cpu, const os::CpuList& mask, const os::FileTree& files) {
  os::CpuList near = sharing(cpu, mask, "topology/physical_package_id", files);
  for (const char* level :
       {"topology/die_id", "cache/index3/id", "topology/cluster_id", "topology/core_id"}) {
    if (near.size() < 2) break;
    if (os::CpuList nearer = sharing(cpu, near, level, files); !nearer.empty()) near = nearer;
  }
  return near.empty() ? std::nullopt : std::optional{near.front()};
}

/// For each CPU of the mask that stands for some of `cpus`: itself if it is one, else the first.
std::map<int, int> reporters(const os::CpuList& cpus, const os::CpuList& mask,
                             const os::FileTree& files) {
  std::map<int, int> found;
  for (const int cpu : os::intersect(cpus, mask)) found[cpu] = cpu;
  for (const int cpu : cpus) {
    if (found.size() == mask.size()) break;
    if (found.contains(cpu)) continue;
    if (const auto other = stand_in(cpu, mask, files)) found.emplace(*other, cpu);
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

std::vector<Site> sites_for(const os::CpuList& cpus, const UncoreMasks& masks,
                            const os::FileTree& files) {
  std::vector<Site> sites;
  for (const int cpu : cpus) sites.push_back({.cpu = cpu, .opened_on = cpu});
  for (const auto& [pmu, mask] : masks) {
    for (const auto& [opened_on, cpu] : reporters(cpus, mask, files)) {
      sites.push_back({cpu, pmu, opened_on});
    }
  }
  std::ranges::sort(sites);
  return sites;
}

bool belongs(const events::Event& event, const Site& site, const events::Machine& machine) {
  const auto covers = [&](const events::CorePmu& pmu) {
    return pmu.cpus.empty() || std::ranges::binary_search(pmu.cpus, site.cpu);
  };
  return std::ranges::any_of(event.encodings, [&](const events::Encoding& encoding) {
    if (encoding.kind == events::PmuKind::uncore) return encoding.pmu == site.uncore;
    if (!site.uncore.empty()) return false;
    const events::CorePmu* pmu = machine.core_pmu(encoding.pmu);
    // On a type of core that was offline when the plan was made, it is missing, not out of place.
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
