// Asks `assign` for the engines of one run, and opens a counter for each engine's share.
#pragma once

#include <memory>

#include "counting/regions/channel.hpp"
#include "engines/assign/assign.hpp"
#include "engines/run_counter.hpp"
#include "measure/options.hpp"
#include "metrics/selection.hpp"

namespace perftally::tool {

/// What stays the same in every run of one measurement.
struct MeasureSetup {
  MeasureOptions options;
  events::Machine machine;
  metrics::ResolvedEvents resolved;
  EngineLimits limits;
};

struct RunCounters {
  Assignment assignment;                          ///< Its events have been moved into the counters.
  std::optional<counting::OfferedTable> regions;  ///< The table of the command's named regions.
  std::vector<std::unique_ptr<RunCounter>> counters;  ///< One for each share of the assignment.
};

EngineDemand demand_of(const MeasureOptions& options);

/// Call it for each run, since --prepare may change the command's file. The counters are not yet
/// attached, and `setup` must outlive them.
Result<RunCounters> open_counters(const MeasureSetup& setup);

}  // namespace perftally::tool
