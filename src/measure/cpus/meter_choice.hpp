// Opens the engine that counts by CPU.
#pragma once

#include "engines/cpu_meter.hpp"
#include "events/planning/plan.hpp"
#include "os/kernel.hpp"

namespace perftally::tool {

/// Engine::automatic is perf. Only perf and bpf can. `machine` must outlive the meter.
/// Alone in its object file, so that a test program can link a fake in its place.
Result<std::unique_ptr<CpuMeter>> open_meter(Engine engine, const events::Plan& plan,
                                             const MeterTarget& target,
                                             const events::Machine& machine);

}  // namespace perftally::tool
