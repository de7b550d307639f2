// Decides on which CPUs a plan's groups must be opened to count a set of CPUs. Core and software
// events are opened on every CPU, but an uncore PMU on only one CPU of each package.
#pragma once

#include <compare>
#include <map>
#include <string>
#include <vector>

#include "events/planning/plan.hpp"

namespace perftally::perf_event {

/// One place to open groups: a CPU itself, or one uncore PMU in one package.
struct CounterSite {
  int cpu = 0;         ///< The CPU that the counts are reported for.
  std::string uncore;  ///< The uncore PMU's name. Empty for the CPU's own groups.
  int opened_on = 0;   ///< The CPU to open on: `cpu`, or a CPU of the uncore PMU's cpumask.

  friend auto operator<=>(const CounterSite&, const CounterSite&) = default;
};

/// Each uncore PMU's `cpumask`. If a CPU in a mask goes offline, the kernel substitutes another.
using UncoreMasks = std::map<std::string, os::CpuList>;

/// Rereads the masks of the plan's uncore PMUs. A mask that cannot be read is left unchanged.
void read_uncore_masks(const events::Plan& plan, const os::FileTree& files, UncoreMasks& masks);

/// Returns sorted sites. An uncore PMU gets one for each package or die that has any of `cpus`.
std::vector<CounterSite> sites_for(const os::CpuList& cpus, const UncoreMasks& masks,
                                   const os::FileTree& files);

/// Whether the event can be counted at this site.
bool belongs(const events::Event& event, const CounterSite& site, const events::Machine& machine);

/// The plan with only the groups of this uncore PMU, or only the CPU's own if `uncore` is empty.
events::Plan part_of(const events::Plan& plan, const std::string& uncore);

}  // namespace perftally::perf_event
