// Averages the results of repeated runs (-r) into one.
#pragma once

#include <span>

#include "results/run_result.hpp"

namespace perftally::tool {

/// Each count is the rounded mean over the runs, or unavailable if any run lacks its value.
/// The exit status is that of the first run that failed.
RunResult average(std::span<const RunResult> runs, const metrics::MetricSet& metrics);

}  // namespace perftally::tool
