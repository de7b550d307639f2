// Packs the events of one core PMU into groups.
#pragma once

#include <vector>

#include "events/planning/plan.hpp"

namespace perftally::events {

/// Members that are to stay together.
using Bundle = std::vector<Member>;

/// Adds the groups and notes for `bundles` to `plan`. Each is one event or one pair of braces.
void plan_core_pmu(Plan& plan, const Machine& machine, const CorePmu& pmu,
                   const std::vector<Bundle>& bundles, const std::vector<GroupingHint>& affinities,
                   const std::vector<GroupingHint>& wishes);

}  // namespace perftally::events
