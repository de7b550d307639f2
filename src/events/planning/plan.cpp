#include "events/planning/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "events/planning/core_planner.hpp"

namespace perftally::events {
namespace {

/// The kernel refuses a group whose read(2) would pass 16 KiB.
constexpr std::size_t largest_software_group = 512;

/// The indices of the events in one pair of braces, or of one event outside braces.
using EventIndices = std::vector<std::size_t>;

std::vector<EventIndices> written_groups(const std::vector<Event>& events) {
  std::vector<EventIndices> all;
  for (std::size_t i = 0; i < events.size(); ++i) {
    const bool continues = i > 0 && events[i].group && events[i].group == events[i - 1].group;
    if (!continues) all.emplace_back();
    all.back().push_back(i);
  }
  return all;
}

/// :D and :e apply to a whole group, whichever member has the modifier.
void propagate_scheduling(std::vector<Event>& events, const EventIndices& indices) {
  for (bool Modifiers::*flag : {&Modifiers::pinned, &Modifiers::exclusive}) {
    const bool any =
        std::ranges::any_of(indices, [&](std::size_t i) { return events[i].modifiers.*flag; });
    for (const std::size_t i : indices) events[i].modifiers.*flag = any;
  }
}

/// Splits the events by hardware PMU, since a perf_event group cannot span two hardware PMUs.
std::vector<Group> divide(const Plan& plan, const EventIndices& indices, const Machine& machine) {
  std::map<std::string, Members> by_pmu;  // "" holds the events that can join any group.
  for (const std::size_t i : indices) {
    for (const Encoding& encoding : plan.events[i].encodings) {
      const bool is_hardware = encoding.is_core() || encoding.kind == PmuKind::uncore;
      by_pmu[is_hardware ? encoding.pmu : ""].push_back({i, encoding, indices.front()});
    }
  }
  // Software events join the core group, except on a hybrid CPU. There they would stop counting
  // whenever the task ran on the other type of core.
  if (machine.core_pmus.size() == 1 && by_pmu.contains("")) {
    if (const auto core = by_pmu.find(machine.core_pmus.front().name); core != by_pmu.end()) {
      const Members software = std::move(by_pmu.extract("").mapped());
      core->second.insert(core->second.end(), software.begin(), software.end());
      std::ranges::stable_sort(core->second, {}, &Member::event);
    }
  }
  std::vector<Group> parts;
  parts.reserve(by_pmu.size());
  for (auto& [pmu, members] : by_pmu) {
    parts.push_back({pmu.empty() ? members.front().encoding.pmu : pmu, std::move(members)});
  }
  return parts;
}

void note_if_split(Plan& plan, const EventIndices& indices, const std::vector<Group>& parts) {
  std::vector<std::string> names;
  for (const std::size_t i : indices) {
    if (!plan.events[i].encodings.empty()) names.push_back(plan.events[i].name);
  }
  const auto is_whole = [&](const Group& part) { return part.members.size() >= names.size(); };
  if (names.size() < 2 || std::ranges::any_of(parts, is_whole)) return;
  plan.notes.push_back(fmt::format(
      "{{{}}} was split: its events are on PMUs that cannot share a group", join(names, ",")));
}

bool joins_software_group(const Plan& plan, const Member& member) {
  const Event& event = plan.events[member.event];
  return member.encoding.kind == PmuKind::software && !event.group && !event.modifiers.pinned &&
         !event.modifiers.exclusive;
}

void add_software(std::vector<Group>& groups, Member member) {
  if (groups.empty() || groups.back().members.size() == largest_software_group) {
    groups.push_back({.pmu = member.encoding.pmu});
  }
  groups.back().members.push_back(std::move(member));
}

void sort_groups_and_notes(Plan& plan) {
  std::ranges::stable_sort(plan.groups, {}, [](const Group& group) {
    return std::ranges::min(group.members, {}, &Member::event).event;
  });
  // Each core PMU may have added the same note.
  std::set<std::string> seen;
  std::erase_if(plan.notes, [&](const std::string& note) { return !seen.insert(note).second; });
}

}  // namespace

Plan plan_groups(std::vector<Event> events, const Machine& machine,
                 const std::vector<GroupingHint>& required_hints,
                 const std::vector<GroupingHint>& optional_hints) {
  Plan plan{.events = std::move(events)};
  for (const Event& event : plan.events) {
    if (!event.substitution.empty() && !event.encodings.empty())
      plan.notes.push_back(fmt::format("{} is a proxy: {}", event.name, event.substitution));
  }
  std::map<std::string, std::vector<Members>> core_subgroups;
  std::vector<Group> software;
  for (const EventIndices& indices : written_groups(plan.events)) {
    propagate_scheduling(plan.events, indices);
    std::vector<Group> parts = divide(plan, indices, machine);
    note_if_split(plan, indices, parts);
    for (Group& part : parts) {
      if (machine.core_pmu(part.pmu) != nullptr) {
        core_subgroups[part.pmu].push_back(std::move(part.members));
      } else if (joins_software_group(plan, part.members.front())) {
        add_software(software, std::move(part.members.front()));
      } else {
        plan.groups.push_back(std::move(part));
      }
    }
  }
  for (const CorePmu& pmu : machine.core_pmus) {
    plan_core_pmu(plan, machine, pmu, core_subgroups[pmu.name], required_hints, optional_hints);
  }
  plan.groups.insert(plan.groups.end(), software.begin(), software.end());
  sort_groups_and_notes(plan);
  return plan;
}

}  // namespace perftally::events
