// One run of a command under the direct engine. Its counters are a CPU's, so the command is kept on
// that CPU, and the tool reads them from another.
#pragma once

#include <memory>

#include "measure/options.hpp"
#include "measure/second_engine.hpp"

namespace perftally::tool {

/// One of those that the tool was allowed, and the same each time.
int cpu_for_command(const events::Machine& machine);

/// Fails if it is plain, without changing a register, that the engine cannot work.
Result<void> check_direct_engine(const events::Machine& machine);

/// Holds the counters until it is destroyed. `options` must outlive it.
Result<std::unique_ptr<SecondEngine>> open_direct_run(int cpu, const events::Plan& plan,
                                                      const events::Machine& machine,
                                                      const MeasureOptions& options);

}  // namespace perftally::tool
