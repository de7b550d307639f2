// One report from those of several runs.
#pragma once

#include <span>

#include "results/run_result.hpp"

namespace perftally::tool {

/// Each count is the rounded mean, with the weakest status and all the flags of its runs.
/// The exit status is that of the first run that failed.
RunResult average(std::span<const RunResult> runs, const metrics::MetricSet& metrics);

}  // namespace perftally::tool
