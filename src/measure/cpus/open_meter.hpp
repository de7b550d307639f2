// Opens the CpuMeter of an engine. It is alone in its object file, so that tests can link a fake.
#pragma once

#include "engines/cpu_meter.hpp"
#include "events/planning/plan.hpp"

namespace perftally::tool {

/// `engine` is perf or bpf, as `assign` chose it. `machine` must outlive the meter.
Result<std::unique_ptr<CpuMeter>> open_meter(Engine engine, const events::Plan& plan,
                                             const MeterTarget& target,
                                             const events::Machine& machine);

}  // namespace perftally::tool
