// The metrics of --event-dir, in perf's format or in Intel's own.
#pragma once

#include <span>
#include <vector>

#include "events/tables/tables.hpp"
#include "metrics/metric.hpp"

namespace perftally::metrics {

/// One for each entry, in perf's formula language, with `pmu` as the entry has it.
std::vector<Definition> table_definitions(std::span<const events::MetricEntry> entries);

}  // namespace perftally::metrics
