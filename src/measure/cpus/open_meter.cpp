#include "measure/cpus/open_meter.hpp"

#include "engines/bpf/meter.hpp"
#include "engines/perf/cpu_meter.hpp"

namespace perftally::tool {

Result<std::unique_ptr<CpuMeter>> open_meter(Engine engine, const events::Plan& plan,
                                             const MeterTarget& target,
                                             const events::Machine& machine) {
  if (engine == Engine::bpf) return bpf::open_cpu_meter(plan, target, os::Kernel::host(), machine);
  return perf::open_cpu_meter(plan, target, os::Kernel::host(), machine);
}

}  // namespace perftally::tool
