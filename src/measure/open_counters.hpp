// Asks `assign` for the engines of one run, and opens a counter for each engine's share.
#pragma once

#include <memory>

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

struct AssignedCounter {
  std::unique_ptr<RunCounter> counter;
  std::vector<std::size_t> positions;  ///< The indices of its events in the requested list.
};

struct RunCounters {
  std::vector<AssignedCounter> counters;  ///< In the order of Assignment::shares.
  Engine engine = Engine::perf;           ///< As Assignment::engine().
  std::string note;                       ///< As Assignment::note.
};

EngineDemand demand_of(const MeasureOptions& options);

/// Call it for each run, since --prepare may change the command's file. The counters are not yet
/// attached, and `setup` must outlive them. `region_table` is a descriptor, or -1.
Result<RunCounters> open_counters(const MeasureSetup& setup, int region_table);

}  // namespace perftally::tool
