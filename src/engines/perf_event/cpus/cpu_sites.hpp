// Where a plan's groups are opened, to count a set of CPUs.
#pragma once

#include <compare>
#include <map>
#include <string>
#include <vector>

#include "events/planning/plan.hpp"

namespace perftally::perf_event {

/// A CPU's own groups, or those of one uncore PMU in one package.
struct Site {
  int cpu = 0;         ///< The CPU that the counts are reported for.
  std::string uncore;  ///< The PMU's name. Empty for the CPU's own groups.
  int opened_on = 0;   ///< For an uncore PMU, the CPU of its mask that stands for `cpu`.

  friend auto operator<=>(const Site&, const Site&) = default;
};

/// The CPUs through which each uncore PMU is read. A mask moves when its CPU goes offline.
using UncoreMasks = std::map<std::string, os::CpuList>;

/// Brings `masks` up to date for the plan's PMUs. One that cannot be read stays as it was.
void read_uncore_masks(const events::Plan& plan, const os::FileTree& files, UncoreMasks& masks);

/// In order. An uncore PMU has a site for each package, or part of one, that has any of `cpus`.
std::vector<Site> sites_for(const os::CpuList& cpus, const UncoreMasks& masks,
                            const os::FileTree& files);

/// Whether a PMU of this site has the event.
bool belongs(const events::Event& event, const Site& site, const events::Machine& machine);

/// The plan with only the groups of sites that have this `uncore`.
events::Plan part_of(const events::Plan& plan, const std::string& uncore);

}  // namespace perftally::perf_event
