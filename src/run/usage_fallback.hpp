// Where perf_event is denied, a few counts can still be had from what wait4 reports.
#pragma once

#include <sys/resource.h>

#include "engines/perf/layout.hpp"
#include "run/report.hpp"

namespace perftally::run {

/// Replaces the denied counts of `report.total` that `usage` has, and notes why. They start at the
/// fork and not at the exec, so they are flagged `perturbed`.
void fall_back_on_usage(Report& report, const perf::Layout& layout, const rusage& usage);

}  // namespace perftally::run
