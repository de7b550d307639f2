// Counts a launched command on the direct engine. The counters belong to a CPU and not to a task,
// so the command is pinned to that CPU, and the tool reads them from another.
#pragma once

#include <memory>

#include "engines/run_counter.hpp"

namespace perftally::direct {

/// Fails if the engine plainly cannot work. Changes no register.
Result<void> check_engine(const events::Machine& machine);

/// The result keeps the hardware counters claimed until it is destroyed.
Result<std::unique_ptr<RunCounter>> open_run_counter(std::span<const events::Event> events,
                                                     const events::Machine& machine,
                                                     const std::string& event_dir);

}  // namespace perftally::direct
