#include "events/planning/core_planner.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <utility>

#include "base/text.hpp"
#include "events/planning/core_encoding.hpp"

namespace perftally::events {
namespace {

constexpr CounterSet even_counters = 0x5555'5555;

/// A bipartite matching of events to counters, grown along augmenting paths.
class Matching {
 public:
  bool add(CounterSet allowed) {
    CounterSet visited = 0;
    return place(allowed, visited);
  }

 private:
  bool place(CounterSet allowed, CounterSet& visited) {
    while (const CounterSet untried = allowed & ~visited) {
      const auto counter = static_cast<std::size_t>(std::countr_zero(untried));
      visited |= CounterSet{1} << counter;
      if (holder_[counter] == 0 || place(holder_[counter], visited)) {
        holder_[counter] = allowed;
        return true;
      }
    }
    return false;
  }

  std::array<CounterSet, 64> holder_{};  ///< For each counter: its event's allowed counters, or 0.
};

/// Intel loads config1 into an extra register that belongs to the event code. Two events can share
/// that register only if their values agree. Off-core response events have two such registers.
bool extra_registers_suffice(std::span<const Encoding* const> encodings) {
  constexpr std::uint64_t offcore = 0xb7;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> loaded;
  for (const Encoding* encoding : encodings) {
    if (!encoding->is_core() || encoding->config1 == 0) continue;
    std::uint64_t event = encoding->config & 0xff;
    if (event == 0xbb || event == 0x2a || event == 0x2b) event = offcore;
    const std::pair use{event, encoding->config1};
    if (std::ranges::count(loaded, use) > 0) continue;
    loaded.push_back(use);
    const auto values = std::ranges::count(loaded, event, &decltype(loaded)::value_type::first);
    if (values > (event == offcore ? 2 : 1)) return false;
  }
  return true;
}

bool is_metric(const Member& member) { return (member.encoding.counters & metric_counters) != 0; }
bool is_slots(const Member& member) { return member.encoding.counters == slots_counter; }

Members joined(Members first, const Members& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The leader decides the group's PMU, so a core event must come before any software event.
void lead_with_core_event(Members& members) {
  const auto core = std::ranges::find_if(members, [&](const Member& member) {
    return member.is_core() && member.subgroup == members.front().subgroup;
  });
  if (core != members.end()) std::rotate(members.begin(), core, core + 1);
}

class CorePlanner {
 public:
  CorePlanner(Plan& plan, const Machine& machine, const CorePmu& pmu)
      : plan_(plan),
        machine_(machine),
        pmu_(pmu),
        watchdog_(generic_encoding(machine, pmu, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)) {}

  void run(const std::vector<Members>& subgroups, const std::vector<GroupingHint>& required_hints,
           const std::vector<GroupingHint>& optional_hints) {
    // Pinned events keep their counters all the time, so the others must fit around them.
    for (const Members& subgroup : subgroups) {
      if (modifiers(subgroup).pinned) add_pinned(subgroup);
    }
    for (const Members& subgroup : subgroups) {
      if (!modifiers(subgroup).pinned) add_flexible(subgroup);
    }
    unite_top_down();
    for (const GroupingHint& hint : optional_hints) unite(hint);
    for (const GroupingHint& hint : required_hints) {
      if (!unite(hint)) note_apart(hint);
    }
    for (Members& members : pack()) {
      lead_with_core_event(members);
      lead_with_slots(members);
      plan_.groups.push_back({.pmu = pmu_.name, .members = std::move(members)});
    }
  }

 private:
  [[nodiscard]] const Modifiers& modifiers(const Members& subgroup) const {
    return plan_.events[subgroup.front().event].modifiers;
  }

  /// The kernel applies the leader's `pinned` and `exclusive` to the whole group.
  [[nodiscard]] std::pair<bool, bool> scheduling(const Members& subgroup) const {
    return {modifiers(subgroup).pinned, modifiers(subgroup).exclusive};
  }
  [[nodiscard]] bool is_ordinary(const Members& subgroup) const {
    return !modifiers(subgroup).pinned && !modifiers(subgroup).exclusive;
  }

  /// Four flags: whether the member counts user mode, kernel mode, guests and the host.
  [[nodiscard]] auto filter(const Member& member) const {
    const Modifiers& own = plan_.events[member.event].modifiers;
    const bool all = !own.names_a_level();
    return std::array{own.user || all, own.kernel || all, own.guest || !own.host,
                      own.host || !own.guest};
  }

  /// PERF_METRICS events have no mode filter of their own: they use that of the slots event.
  [[nodiscard]] bool mixes_top_down_modes(const Members& subgroup) const {
    const auto metric = std::ranges::find_if(subgroup, is_metric);
    return metric != subgroup.end() && std::ranges::any_of(subgroup, [&](const Member& other) {
             return (is_metric(other) || is_slots(other)) && filter(other) != filter(*metric);
           });
  }

  [[nodiscard]] bool fits(const Members& subgroup, bool with_watchdog,
                          const Members& beside) const {
    if (mixes_top_down_modes(subgroup)) return false;
    std::vector<const Encoding*> encodings;
    if (with_watchdog) encodings.push_back(&watchdog_);
    for (const Member& member : beside) encodings.push_back(&member.encoding);
    for (const Member& member : subgroup) encodings.push_back(&member.encoding);
    return can_place(encodings, machine_.vendor);
  }
  [[nodiscard]] bool fits(const Members& subgroup) const {
    return fits(subgroup, machine_.nmi_watchdog, pinned_);
  }

  [[nodiscard]] std::string names(const Members& subgroup) const {
    std::vector<std::string> all;
    for (const Member& member : subgroup) all.push_back(plan_.events[member.event].name);
    return join(all, ",");
  }

  [[nodiscard]] std::string why_not(const Members& subgroup) const {
    if (mixes_top_down_modes(subgroup))
      return "top-down events in different modes cannot share slots";
    if (machine_.nmi_watchdog && fits(subgroup, false, pinned_)) {
      return "the NMI watchdog holds a counter (sysctl kernel.nmi_watchdog=0 frees it)";
    }
    if (fits(subgroup, machine_.nmi_watchdog, {})) return "pinned events hold the counters";
    return fmt::format("the {} PMU has too few suitable counters", pmu_.name);
  }

  void add_pinned(const Members& subgroup) {
    const std::size_t first_part = subgroups_.size();
    add_flexible(subgroup);
    for (std::size_t i = first_part; i < subgroups_.size(); ++i) {
      if (fits(subgroups_[i])) pinned_ = joined(std::move(pinned_), subgroups_[i]);
    }
  }

  void add_flexible(const Members& subgroup) {
    if (fits(subgroup)) return subgroups_.push_back(subgroup);
    plan_.notes.push_back(
        subgroup.size() == 1
            ? fmt::format("{} may never run: {}", names(subgroup), why_not(subgroup))
            : fmt::format("{{{}}} was split: {}", names(subgroup), why_not(subgroup)));
    std::vector<Members> parts;
    for (const Member& member : subgroup) first_fit(parts, {member});
    subgroups_.insert(subgroups_.end(), parts.begin(), parts.end());
  }

  void first_fit(std::vector<Members>& bins, const Members& subgroup) const {
    for (Members& bin : bins) {
      Members both = joined(bin, subgroup);
      if (!fits(both)) continue;
      bin = std::move(both);
      return;
    }
    bins.push_back(subgroup);
  }

  [[nodiscard]] Members members_with(const std::function<bool(const Members&)>& is_wanted) const {
    Members all;
    for (const Members& subgroup : subgroups_) {
      if (is_wanted(subgroup)) all = joined(std::move(all), subgroup);
    }
    return all;
  }

  /// Merges the subgroups that contain any of `events`. False if the result would not fit.
  bool unite(const GroupingHint& events) {
    const auto is_involved = [&](const Members& subgroup) {
      return std::ranges::any_of(
          subgroup, [&](const Member& member) { return std::ranges::count(events, member.event); });
    };
    if (std::ranges::count_if(subgroups_, is_involved) < 2) return true;
    Members all = members_with(is_involved);
    const bool alike = std::ranges::all_of(subgroups_, [&](const Members& subgroup) {
      return !is_involved(subgroup) || scheduling(subgroup) == scheduling(all);
    });
    // Pinned subgroups are in pinned_ already, and must not be counted twice.
    if (!alike || !fits(all, machine_.nmi_watchdog, modifiers(all).pinned ? Members{} : pinned_)) {
      return false;
    }
    std::erase_if(subgroups_, is_involved);
    std::ranges::sort(all, {}, &Member::event);
    subgroups_.push_back(std::move(all));
    return true;
  }

  void unite_top_down() {
    const Members all = members_with([](const Members&) { return true; });
    for (const Member& metric : all) {
      if (!is_metric(metric)) continue;
      const auto first_alike = [&](bool (*is_wanted)(const Member&)) {
        return std::ranges::find_if(all, [&](const Member& other) {
          return is_wanted(other) && filter(other) == filter(metric);
        });
      };
      const auto slots = first_alike(is_slots);
      unite({(slots != all.end() ? slots : first_alike(is_metric))->event, metric.event});
    }
  }

  void note_apart(const GroupingHint& hint) {
    std::vector<std::string> inputs;
    for (const std::size_t event : hint) {
      if (event < plan_.events.size()) inputs.push_back(plan_.events[event].name);
    }
    plan_.notes.push_back(fmt::format(
        "{} could not be tied together, so their ratio may be an estimate", join(inputs, " and ")));
  }

  /// First-fit packing. Larger subgroups go first, then those that can use the fewest counters.
  std::vector<Members> pack() {
    const auto difficulty = [](const Members& subgroup) {
      return std::pair{subgroup.size(), -std::popcount(subgroup.front().encoding.counters)};
    };
    std::ranges::stable_sort(subgroups_, std::greater{}, difficulty);
    std::vector<Members> shared;
    std::vector<Members> apart;
    for (Members& subgroup : subgroups_) {
      const std::size_t first_event = subgroup.front().event;
      for (Member& member : subgroup) member.subgroup = first_event;
      if (is_ordinary(subgroup)) {
        first_fit(shared, subgroup);
      } else {
        apart.push_back(subgroup);
      }
    }
    for (Members& group : shared) std::ranges::stable_sort(group, {}, &Member::subgroup);
    shared.insert(shared.end(), apart.begin(), apart.end());
    return shared;
  }

  Member add_slots(const Member& metric) {
    const Encoding slots = raw_encoding(machine_, pmu_, slots_config);
    plan_.events.push_back({.name = "slots",
                            .canonical = "slots",
                            .modifiers = plan_.events[metric.event].modifiers,
                            .encodings = {slots},
                            .partial = machine_.hybrid(),
                            .implicit = true});
    return {.event = plan_.events.size() - 1, .encoding = slots, .subgroup = metric.subgroup};
  }

  /// The kernel accepts a PERF_METRICS event only in a group that `slots` leads.
  void lead_with_slots(Members& members) {
    const auto metric = std::ranges::find_if(members, is_metric);
    if (metric == members.end()) return;
    if (std::ranges::none_of(members, is_slots)) members.push_back(add_slots(*metric));
    const std::size_t leading = std::ranges::find_if(members, is_slots)->subgroup;
    std::vector<std::size_t> dependent;
    for (const Member& member : members) {
      if (is_metric(member)) dependent.push_back(member.subgroup);
    }
    for (Member& member : members) {
      if (std::ranges::count(dependent, member.subgroup) > 0) member.subgroup = leading;
    }
    std::ranges::stable_sort(members, {}, [&](const Member& member) {
      return is_slots(member) ? 0 : (member.subgroup == leading ? 1 : 2);
    });
  }

  Plan& plan_;
  const Machine& machine_;
  const CorePmu& pmu_;
  Encoding watchdog_;  ///< The NMI watchdog's event: pinned cycles.
  Members pinned_;
  std::vector<Members> subgroups_;
};

}  // namespace

bool can_place(std::span<const Encoding* const> encodings, Vendor vendor) {
  Matching matching;
  for (const Encoding* encoding : encodings) {
    if (!encoding->is_core()) continue;
    // Model a pair as any even plus any odd counter. On CPUs with pairs, all counters are alike.
    const bool placed = encoding->takes_pair ? matching.add(encoding->counters & even_counters) &&
                                                   matching.add(encoding->counters & ~even_counters)
                                             : matching.add(encoding->counters);
    if (!placed) return false;
  }
  return vendor != Vendor::intel || extra_registers_suffice(encodings);
}

void plan_core_pmu(Plan& plan, const Machine& machine, const CorePmu& pmu,
                   const std::vector<Members>& subgroups,
                   const std::vector<GroupingHint>& required_hints,
                   const std::vector<GroupingHint>& optional_hints) {
  CorePlanner{plan, machine, pmu}.run(subgroups, required_hints, optional_hints);
}

}  // namespace perftally::events
