// Turns resolved events into event-select register values for the direct engine.
#pragma once

#include "base/result.hpp"
#include "events/event.hpp"
#include "kmod/pmu/layout.h"

namespace perftally::direct {

/// A Machine for this core without a kernel, on which every hardware event resolves to a raw code.
events::Machine machine_of(const pmu_layout& layout);

/// The register value, with its user and kernel bits, of an event resolved for machine_of(layout).
Result<std::uint64_t> config_of(const events::Event& event, const pmu_layout& layout);

}  // namespace perftally::direct
