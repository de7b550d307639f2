// The part of plan_groups() that packs the events of one core PMU onto its counters.
#pragma once

#include <vector>

#include <span>

#include "events/planning/plan.hpp"

namespace perftally::events {

using Members = std::vector<Member>;

/// Adds groups and notes to `plan`. Each of `subgroups` is one event, or the events in one pair of
/// braces, and is kept together if it fits.
void plan_core_pmu(Plan& plan, const Machine& machine, const CorePmu& pmu,
                   const std::vector<Members>& subgroups,
                   const std::vector<GroupingHint>& required_hints,
                   const std::vector<GroupingHint>& optional_hints);

/// Whether the core events can all be on suitable counters at once. Other events are ignored.
bool can_place(std::span<const Encoding* const> encodings, Vendor vendor);

}  // namespace perftally::events
