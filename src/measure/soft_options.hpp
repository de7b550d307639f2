// Fits a plan to the flags of `stat` that only the soft engine has.
#pragma once

#include "base/result.hpp"
#include "events/planning/plan.hpp"
#include "measure/options.hpp"

namespace perftally::tool {

/// Marks the events that nobody asked for, and fails if a flag cannot apply to the events.
Result<void> fit_to_soft_options(events::Plan& plan, const MeasureOptions& options);

/// The list for a translated program's named regions: it turns on no model that was not asked for.
std::string events_for_translated_regions(const events::Plan& plan, const MeasureOptions& options);

}  // namespace perftally::tool
