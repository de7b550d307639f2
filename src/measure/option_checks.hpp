// Refuses options that contradict each other, or that name something which does not exist.
#pragma once

#include "base/result.hpp"
#include "events/event.hpp"
#include "measure/options.hpp"

namespace perftally::tool {

Result<void> check(const MeasureOptions& options);
/// Fails if a flag of the soft engine cannot apply to these events.
Result<void> check_events(const MeasureOptions& options, std::span<const events::Event> events);

}  // namespace perftally::tool
