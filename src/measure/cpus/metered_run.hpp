// One run that is counted by CPU: whole CPUs or cgroups, or anything on the bpf engine.
#pragma once

#include "measure/one_run.hpp"

namespace perftally::tool {

Result<Run> run_metered(const RunContext& context, const Program& program);

}  // namespace perftally::tool
