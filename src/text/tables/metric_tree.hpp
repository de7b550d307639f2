// Metrics as text: the top-down tree and a list of the others. The library prints this too.
#pragma once

#include <span>
#include <string>

#include "metrics/metric.hpp"

namespace perftally {

/// Each core type gets one block for its top-down tree and one for its other metrics. An empty line
/// precedes each block. Ratios that the count table shows are left out unless `with_ratios` is set.
std::string format_metrics(std::span<const metrics::Metric> metrics, std::string_view indent,
                           bool with_ratios = false);

}  // namespace perftally
