#include "engines/bpf/shared_counters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "engines/perf_event/attributes.hpp"
#include "engines/perf_event/schedulability.hpp"
#include "engines/perf_event/self_check.hpp"

namespace perftally::bpf {
namespace {

using events::Group;
using events::Member;

std::string prefix_of(int cpu) { return fmt::format("{}:", cpu); }

std::string key_of(std::span<const perf_event_attr> members, int cpu) {
  return prefix_of(cpu).append(reinterpret_cast<const char*>(members.data()), members.size_bytes());
}

/// Sorts the members, so that the order in which users name their events does not matter.
Group in_common_order(Group group, const events::Plan& plan) {
  if (!std::ranges::all_of(group.members, &Member::is_core)) return group;
  constexpr std::uint64_t intel_slots = 0x400, intel_loads_auxiliary = 0x8203;
  const Member& first = group.members.front();
  const events::Modifiers& leading = plan.events[first.event].modifiers;
  const bool must_lead = leading.pinned || leading.exclusive ||
                         first.encoding.config == intel_slots ||
                         first.encoding.config == intel_loads_auxiliary;
  const auto rank = [&](const Member& member) {
    const events::Encoding& code = member.encoding;
    const events::Modifiers& modifiers = plan.events[member.event].modifiers;
    return std::tuple{code.type, code.config, code.config1, modifiers.user, modifiers.kernel};
  };
  std::ranges::stable_sort(group.members.begin() + (must_lead ? 1 : 0), group.members.end(), {},
                           rank);
  return group;
}

std::vector<perf_event_attr> attributes_of(const Group& group, const events::Plan& plan) {
  std::vector<perf_event_attr> members;
  members.reserve(group.members.size());
  for (const Member& member : group.members) {
    members.push_back(perf_event::attributes_for(
        member.encoding, plan.events[member.event].modifiers, {}, members.empty()));
  }
  return members;
}

/// Once its CPU has been offline a group never counts again, and its holder may not know that yet.
bool is_counting(const GroupDescriptors& group, os::Kernel& kernel) {
  const auto leader = std::ranges::find_if(group, [](const auto& one) { return bool{one}; });
  if (leader == group.end()) return false;
  std::vector<std::uint64_t> words(3 + group.size());
  if (kernel.read(leader->get(), words) <= 0) return false;
  const std::uint64_t enabled_ns = words[1];
  return kernel.read(leader->get(), words) > 0 && words[1] > enabled_ns;
}

}  // namespace

events::Plan SharedCounters::fit(events::Plan plan, const os::CpuList& cpus,
                                 const events::Machine& machine) {
  perf_event::check_events(plan, kernel_, machine);
  std::vector<Group> fitted;
  for (const Group& group : std::exchange(plan.groups, {})) {
    const events::CorePmu* pmu = machine.core_pmu(group.pmu);
    const os::CpuList cores =
        pmu == nullptr || pmu->cpus.empty() ? cpus : os::intersect(cpus, pmu->cpus);
    // If another process has this group, it is schedulable. Testing it would briefly evict theirs.
    const bool proven = pmu != nullptr && !cores.empty() &&
                        borrow(attributes_of(in_common_order(group, plan), plan), cores.front());
    plan.groups = {group};
    if (!proven) perf_event::split_until_schedulable(plan, kernel_, machine, cpus);
    for (const Group& part : plan.groups) fitted.push_back(in_common_order(part, plan));
  }
  plan.groups = std::move(fitted);
  return plan;
}

bool SharedCounters::borrow(std::span<const perf_event_attr> members, int cpu) {
  const std::string key = key_of(members, cpu);
  GroupDescriptors group = sharing_.borrow(key, [&](const GroupDescriptors& offered) {
    return offered.size() == members.size() && is_counting(offered, kernel_);
  });
  if (group.empty()) return false;
  sharing_.offer(key, std::move(group));
  return true;
}

GroupDescriptors SharedCounters::lend(std::span<const perf_event_attr> members, int cpu) {
  const std::string key = key_of(members, cpu);
  if (GroupDescriptors held = sharing_.copy_of(key); is_counting(held, kernel_)) return held;
  if (!borrow(members, cpu)) sharing_.offer(key, open(members, cpu));
  GroupDescriptors copy = sharing_.copy_of(key);
  if (copy.empty()) sharing_.offer(key, {});
  return copy;
}

/// Empty if descriptors run out, or if a member opens only outside the group. The caller then opens
/// the group itself, and reports the problem.
GroupDescriptors SharedCounters::open(std::span<const perf_event_attr> members, int cpu) {
  GroupDescriptors group;
  int leader = -1;
  for (const perf_event_attr& member : members) {
    perf_event_attr leading = member;
    leading.disabled = true;
    leading.pinned = members.front().pinned;
    leading.exclusive = members.front().exclusive;
    const int fd = kernel_.perf_event_open(leader < 0 ? leading : member, -1, cpu, leader);
    group.emplace_back(std::max(fd, -1));
    if (fd == -EMFILE || fd == -ENFILE) return {};
    if (fd < 0 && leader >= 0 && os::Descriptor{kernel_.perf_event_open(leading, -1, cpu, -1)}) {
      return {};
    }
    if (leader < 0) leader = group.back().get();
  }
  if (leader < 0) return {};
  kernel_.ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
  return group;
}

void SharedCounters::forget(int cpu) { sharing_.withdraw(prefix_of(cpu)); }

}  // namespace perftally::bpf
