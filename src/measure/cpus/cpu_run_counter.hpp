// Adapts a CpuMeter to a RunCounter: for whole CPUs, cgroups, and tasks on the bpf engine.
#pragma once

#include <memory>

#include "engines/run_counter.hpp"
#include "events/planning/plan.hpp"
#include "measure/options.hpp"

namespace perftally::tool {

/// `options` and `machine` must outlive the counter.
std::unique_ptr<RunCounter> open_cpu_run_counter(Engine engine, events::Plan plan,
                                                 const MeasureOptions& options,
                                                 const events::Machine& machine);

}  // namespace perftally::tool
