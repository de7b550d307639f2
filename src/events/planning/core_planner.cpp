#include "events/planning/core_planner.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

#include "base/text.hpp"
#include "events/planning/core_encoding.hpp"
#include "events/planning/placement.hpp"

namespace perftally::events {
namespace {

bool is_metric(const Member& member) { return (member.encoding.counters & metric_counters) != 0; }
bool is_slots(const Member& member) { return member.encoding.counters == slots_counter; }

Bundle joined(Bundle first, const Bundle& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The leader says which PMU the group is for, so a software event in the same braces follows.
void lead_with_core_event(Bundle& members) {
  const auto core = std::ranges::find_if(members, [&](const Member& member) {
    return member.encoding.kind == PmuKind::core && member.bundle == members.front().bundle;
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

  void run(const std::vector<Bundle>& bundles, const std::vector<GroupingHint>& affinities,
           const std::vector<GroupingHint>& wishes) {
    // Pinned events never leave their counters, so the rest must fit around them.
    for (const Bundle& bundle : bundles) {
      if (modifiers(bundle).pinned) add_pinned(bundle);
    }
    for (const Bundle& bundle : bundles) {
      if (!modifiers(bundle).pinned) add_flexible(bundle);
    }
    unite_top_down();
    for (const GroupingHint& wish : wishes) unite(wish);
    for (const GroupingHint& affinity : affinities) {
      if (!unite(affinity)) note_apart(affinity);
    }
    for (Bundle& members : pack()) {
      lead_with_core_event(members);
      lead_with_slots(members);
      plan_.groups.push_back({.pmu = pmu_.name, .members = std::move(members)});
    }
  }

 private:
  [[nodiscard]] const Modifiers& modifiers(const Bundle& bundle) const {
    return plan_.events[bundle.front().event].modifiers;
  }

  /// The kernel takes these two from the leader, for the whole group.
  [[nodiscard]] std::pair<bool, bool> scheduling(const Bundle& bundle) const {
    return {modifiers(bundle).pinned, modifiers(bundle).exclusive};
  }
  [[nodiscard]] bool is_ordinary(const Bundle& bundle) const {
    return !modifiers(bundle).pinned && !modifiers(bundle).exclusive;
  }

  /// Whom a member counts.
  [[nodiscard]] auto filter(const Member& member) const {
    const Modifiers& own = plan_.events[member.event].modifiers;
    const bool all = !own.names_a_level();
    return std::array{own.user || all, own.kernel || all, own.guest || !own.host,
                      own.host || !own.guest};
  }

  /// The shares have no filter of their own: they divide whatever the slots counter counts.
  [[nodiscard]] bool mixes_top_down_modes(const Bundle& bundle) const {
    const auto metric = std::ranges::find_if(bundle, is_metric);
    return metric != bundle.end() && std::ranges::any_of(bundle, [&](const Member& other) {
             return (is_metric(other) || is_slots(other)) && filter(other) != filter(*metric);
           });
  }

  [[nodiscard]] bool fits(const Bundle& bundle, bool with_watchdog, const Bundle& beside) const {
    if (mixes_top_down_modes(bundle)) return false;
    std::vector<const Encoding*> encodings;
    if (with_watchdog) encodings.push_back(&watchdog_);
    for (const Member& member : beside) encodings.push_back(&member.encoding);
    for (const Member& member : bundle) encodings.push_back(&member.encoding);
    return can_place(encodings, machine_.vendor);
  }
  [[nodiscard]] bool fits(const Bundle& bundle) const {
    return fits(bundle, machine_.nmi_watchdog, pinned_);
  }

  [[nodiscard]] std::string names(const Bundle& bundle) const {
    std::vector<std::string> all;
    for (const Member& member : bundle) all.push_back(plan_.events[member.event].name);
    return join(all, ",");
  }

  [[nodiscard]] std::string why_not(const Bundle& bundle) const {
    if (mixes_top_down_modes(bundle))
      return "top-down events in different modes cannot share slots";
    if (machine_.nmi_watchdog && fits(bundle, false, pinned_)) {
      return "the NMI watchdog holds a counter (sysctl kernel.nmi_watchdog=0 frees it)";
    }
    if (fits(bundle, machine_.nmi_watchdog, {})) return "pinned events hold the counters";
    return fmt::format("the {} PMU has too few suitable counters", pmu_.name);
  }

  void add_pinned(const Bundle& bundle) {
    const std::size_t first_piece = bundles_.size();
    add_flexible(bundle);
    for (std::size_t i = first_piece; i < bundles_.size(); ++i) {
      if (fits(bundles_[i])) pinned_ = joined(std::move(pinned_), bundles_[i]);
    }
  }

  void add_flexible(const Bundle& bundle) {
    if (fits(bundle)) return bundles_.push_back(bundle);
    plan_.notes.push_back(
        bundle.size() == 1 ? fmt::format("{} may never run: {}", names(bundle), why_not(bundle))
                           : fmt::format("{{{}}} was split: {}", names(bundle), why_not(bundle)));
    std::vector<Bundle> pieces;
    for (const Member& member : bundle) first_fit(pieces, {member});
    bundles_.insert(bundles_.end(), pieces.begin(), pieces.end());
  }

  void first_fit(std::vector<Bundle>& bins, const Bundle& bundle) const {
    for (Bundle& bin : bins) {
      Bundle both = joined(bin, bundle);
      if (!fits(both)) continue;
      bin = std::move(both);
      return;
    }
    bins.push_back(bundle);
  }

  [[nodiscard]] Bundle members_with(const std::function<bool(const Bundle&)>& is_wanted) const {
    Bundle all;
    for (const Bundle& bundle : bundles_) {
      if (is_wanted(bundle)) all = joined(std::move(all), bundle);
    }
    return all;
  }

  /// Makes one bundle of those that hold any of the events, if it fits.
  bool unite(const GroupingHint& events) {
    const auto is_involved = [&](const Bundle& bundle) {
      return std::ranges::any_of(
          bundle, [&](const Member& member) { return std::ranges::count(events, member.event); });
    };
    if (std::ranges::count_if(bundles_, is_involved) < 2) return true;
    Bundle all = members_with(is_involved);
    const bool alike = std::ranges::all_of(bundles_, [&](const Bundle& bundle) {
      return !is_involved(bundle) || scheduling(bundle) == scheduling(all);
    });
    // Pinned bundles are in pinned_ already, and must not be counted twice.
    if (!alike || !fits(all, machine_.nmi_watchdog, modifiers(all).pinned ? Bundle{} : pinned_)) {
      return false;
    }
    std::erase_if(bundles_, is_involved);
    std::ranges::sort(all, {}, &Member::event);
    bundles_.push_back(std::move(all));
    return true;
  }

  void unite_top_down() {
    const Bundle all = members_with([](const Bundle&) { return true; });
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

  void note_apart(const GroupingHint& affinity) {
    std::vector<std::string> inputs;
    for (const std::size_t event : affinity) {
      if (event < plan_.events.size()) inputs.push_back(plan_.events[event].name);
    }
    plan_.notes.push_back(fmt::format(
        "{} could not be tied together, so their ratio may be an estimate", join(inputs, " and ")));
  }

  /// First fit, with the largest and then the choosiest bundles first.
  std::vector<Bundle> pack() {
    const auto difficulty = [](const Bundle& bundle) {
      return std::pair{bundle.size(), -std::popcount(bundle.front().encoding.counters)};
    };
    std::ranges::stable_sort(bundles_, std::greater{}, difficulty);
    std::vector<Bundle> shared;
    std::vector<Bundle> apart;
    for (Bundle& bundle : bundles_) {
      const std::size_t first_event = bundle.front().event;
      for (Member& member : bundle) member.bundle = first_event;
      if (is_ordinary(bundle)) {
        first_fit(shared, bundle);
      } else {
        apart.push_back(bundle);
      }
    }
    for (Bundle& group : shared) std::ranges::stable_sort(group, {}, &Member::bundle);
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
    return {.event = plan_.events.size() - 1, .encoding = slots, .bundle = metric.bundle};
  }

  /// The kernel refuses a top-down metric event under any other leader.
  void lead_with_slots(Bundle& members) {
    const auto metric = std::ranges::find_if(members, is_metric);
    if (metric == members.end()) return;
    if (std::ranges::none_of(members, is_slots)) members.push_back(add_slots(*metric));
    const std::size_t leading = std::ranges::find_if(members, is_slots)->bundle;
    std::vector<std::size_t> dependent;
    for (const Member& member : members) {
      if (is_metric(member)) dependent.push_back(member.bundle);
    }
    for (Member& member : members) {
      if (std::ranges::count(dependent, member.bundle) > 0) member.bundle = leading;
    }
    std::ranges::stable_sort(members, {}, [&](const Member& member) {
      return is_slots(member) ? 0 : (member.bundle == leading ? 1 : 2);
    });
  }

  Plan& plan_;
  const Machine& machine_;
  const CorePmu& pmu_;
  Encoding watchdog_;  ///< A pinned cycles event, which the kernel moves like any other.
  Bundle pinned_;
  std::vector<Bundle> bundles_;
};

}  // namespace

void plan_core_pmu(Plan& plan, const Machine& machine, const CorePmu& pmu,
                   const std::vector<Bundle>& bundles, const std::vector<GroupingHint>& affinities,
                   const std::vector<GroupingHint>& wishes) {
  CorePlanner{plan, machine, pmu}.run(bundles, affinities, wishes);
}

}  // namespace perftally::events
