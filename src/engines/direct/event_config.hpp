// From resolved events to what the register logic is asked for.
#pragma once

#include "base/result.hpp"
#include "events/event.hpp"
#include "kmod/pmu/layout.h"

namespace perftally::direct {

/// The machine of one core, on which every hardware event resolves to a raw encoding.
events::Machine machine_of(const pmu_layout& layout);

/// The config of an event that was resolved for machine_of(layout), with its privilege levels.
Result<std::uint64_t> config_of(const events::Event& event, const pmu_layout& layout);

}  // namespace perftally::direct
