#include "engines/perf_event/schedulability.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "engines/perf_event/attributes.hpp"
#include "engines/perf_event/probe.hpp"
#include "events/planning/core_encoding.hpp"
#include "os/descriptor.hpp"

namespace perftally::perf_event {
namespace {

using events::Group;
using events::Member;

/// Runs the group on `cpu`, or else on the calling thread. It is pinned, so that it is scheduled at
/// once if it fits, ahead of multiplexed events.
bool runs_here(const Group& group, os::Kernel& kernel, const events::Machine& machine,
               int cpu = -1) {
  const events::Modifiers modifiers{.user = true, .pinned = true};
  const auto open = [&](const Member& member, int leader) {
    perf_event_attr attributes = attributes_for(member.encoding, modifiers, {}, leader < 0);
    // AnyThread needs a privilege, and does not affect the choice of counter.
    if (counts_any_thread(machine, member.encoding)) attributes.config &= ~events::any_thread_bit;
    return os::Descriptor{open_event(kernel, attributes, cpu < 0 ? 0 : any_thread, cpu, leader)};
  };

  std::vector<os::Descriptor> opened;
  for (const Member& member : group.members) {
    if (!member.is_core()) continue;
    if (os::Descriptor counter = open(member, opened.empty() ? -1 : opened.front().get())) {
      opened.push_back(std::move(counter));
    } else if (!opened.empty() && open(member, -1)) {
      return false;  // It opens alone, so the group is what the kernel refused.
    }
  }
  if (opened.size() < 2) return true;

  const auto format = ReadFormat::in_group(0, opened.size());
  std::vector<std::uint64_t> buffer(format.words);
  kernel.ioctl(opened.front().get(), PERF_EVENT_IOC_ENABLE, 0);
  const Reading reading = format.decode(kernel.read(opened.front().get(), buffer), buffer.data());
  return reading.fault == Fault::none && (reading.running_ns > 0 || reading.enabled_ns == 0);
}

bool runs(const Group& group, os::Kernel& kernel, const events::Machine& machine,
          const os::CpuList& cpus) {
  if (std::ranges::count_if(group.members, &Member::is_core) < 2) return true;
  const events::CorePmu* pmu = machine.core_pmu(group.pmu);
  if (!cpus.empty()) {
    const os::CpuList cores =
        pmu == nullptr || pmu->cpus.empty() ? cpus : os::intersect(cpus, pmu->cpus);
    return cores.empty() || runs_here(group, kernel, machine, cores.front());
  }
  if (pmu == nullptr) return runs_here(group, kernel, machine);
  bool ran = true;  // Assumed if the thread may not run on such a core.
  on_core_of(*pmu, kernel, machine, [&] { ran = runs_here(group, kernel, machine); });
  return ran;
}

/// The boundary between subgroups that is nearest the middle, or else the middle.
std::ptrdiff_t place_to_split(const Group& group) {
  const auto members = group.members.begin();
  const std::ptrdiff_t size = std::ssize(group.members);
  std::ptrdiff_t best = 0;
  for (std::ptrdiff_t at = 1; at < size; ++at) {
    const bool boundary = members[at].subgroup != members[at - 1].subgroup;
    if (boundary && std::abs(2 * at - size) < std::abs(2 * best - size)) best = at;
  }
  return best > 0 ? best : size / 2;
}

std::string split_note(const Group& group, const events::Plan& plan,
                       const events::Machine& machine) {
  std::vector<std::string> names;
  names.reserve(group.members.size());
  for (const Member& member : group.members) names.push_back(plan.events[member.event].name);
  return fmt::format("{} cannot all count at once, so they take turns: {}", join(names, ", "),
                     machine.nmi_watchdog ? "the NMI watchdog holds a counter; "
                                            "fix: sudo sysctl kernel.nmi_watchdog=0"
                                          : "too few counters are free");
}

}  // namespace

void split_until_schedulable(events::Plan& plan, os::Kernel& kernel, const events::Machine& machine,
                             const os::CpuList& cpus) {
  bool explained = false;
  for (auto group = plan.groups.begin(); group != plan.groups.end();) {
    if (runs(*group, kernel, machine, cpus)) {
      ++group;
      continue;
    }
    if (!std::exchange(explained, true)) plan.notes.push_back(split_note(*group, plan, machine));
    const auto middle = group->members.begin() + place_to_split(*group);
    Group first_half{.pmu = group->pmu, .members = {group->members.begin(), middle}};
    group->members.erase(group->members.begin(), middle);
    group = plan.groups.insert(group, std::move(first_half));
  }
}

}  // namespace perftally::perf_event
