// One report from those of several runs.
#pragma once

#include <span>

#include "run/report.hpp"

namespace perftally::run {

/// Each count is the rounded mean, with the weakest status and all the flags of its runs.
/// The exit status is that of the first run that failed.
Report average(std::span<const Report> runs, const metrics::MetricSet& metrics);

}  // namespace perftally::run
