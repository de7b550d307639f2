// Collects the named regions of a launched command, which its processes add to a shared table.
#pragma once

#include "counting/regions/channel.hpp"
#include "measure/open_counters.hpp"

namespace perftally::tool {

/// Empty if no command is counted, or if the table cannot be made. The run then has no regions.
std::optional<counting::OfferedTable> offer_regions(const MeasureSetup& setup, Engine engine);

/// Gives each region the events of the result's total, followed by the program's own.
void add_regions(RunResult& result, const counting::RegionTable& table,
                 const metrics::MetricSet& metrics);
/// Explains partial regions, unless the total is partial too and has a note of its own.
void note_partial_regions(RunResult& result);

}  // namespace perftally::tool
