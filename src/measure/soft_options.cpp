#include "measure/soft_options.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "engines/soft/events.hpp"

namespace perftally::tool {

Result<void> fit_to_soft_options(events::Plan& plan, const MeasureOptions& options) {
  for (events::Event& event : plan.events) event.by_default = options.default_events;
  if (options.splits_code() && !soft::counts_any(plan.events)) {
    return Error{Errc::invalid_argument,
                 options.by_function ? "--by function splits none of these events"
                                     : "--only-in counts none of these events",
                 "add instructions, branches, conditional-branches, loads, stores or atomics"};
  }
  if (options.geometry && soft::models_of(plan.events) == 0) {
    return Error{Errc::invalid_argument, "--geometry bears on none of these events",
                 "add -e l1d-misses,llc-misses,dtlb-misses,branch-misses"};
  }
  const auto unconfined = std::ranges::find_if(plan.events, soft::stays_with_kernel);
  if (!options.only_in.empty() && unconfined != plan.events.end()) {
    return Error{Errc::invalid_argument,
                 fmt::format("--only-in cannot confine {} to a function", unconfined->name),
                 "drop that event, or put a named region around the call"};
  }
  return {};
}

std::string events_for_translated_regions(const events::Plan& plan, const MeasureOptions& options) {
  if (!options.default_events) return options.events;
  std::vector<std::string> names;
  for (const events::Event& event : plan.events) {
    if (!event.implicit && !soft::is_modelled(event.canonical)) names.push_back(event.name);
  }
  return join(names, ",");
}

}  // namespace perftally::tool
