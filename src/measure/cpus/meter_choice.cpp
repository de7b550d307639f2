#include "measure/cpus/meter_choice.hpp"

#include <fmt/core.h>

#include "engines/bpf/meter.hpp"
#include "engines/perf/cpu_meter.hpp"

namespace perftally::tool {

Result<std::unique_ptr<CpuMeter>> open_meter(Engine engine, const events::Plan& plan,
                                             const MeterTarget& target,
                                             const events::Machine& machine) {
  if (engine == Engine::bpf) return bpf::open_cpu_meter(plan, target, os::Kernel::host(), machine);
  if (engine == Engine::automatic || engine == Engine::perf)
    return perf::open_cpu_meter(plan, target, os::Kernel::host(), machine);
  return Error{Errc::invalid_argument,
               fmt::format("the {} engine cannot count whole CPUs or cgroups", to_string(engine)),
               "choose perf or bpf"};
}

}  // namespace perftally::tool
