// Turns resolved events into event-select register values for the direct engine.
#pragma once

#include "base/result.hpp"
#include "events/event.hpp"
#include "kmod/pmu/layout.h"

namespace perftally::direct {

/// Describes the bare core, with no kernel, so that every hardware event resolves to a raw code.
events::Machine machine_of(const pmu_layout& layout);

/// The event-select value, with user and kernel bits. `event` was resolved for machine_of(layout).
Result<std::uint64_t> config_of(const events::Event& event, const pmu_layout& layout);

}  // namespace perftally::direct
