// Intel's architectural events: those that mean the same on every core, and that CPUID enumerates.
#pragma once

#include <optional>

#include "events/event.hpp"

namespace perftally::events {

/// The first seven, which have had their codes on every core.
constexpr std::uint32_t original_architectural_events = 0x7f;

/// The bit that CPUID has for the event on this PMU, if it has one.
std::optional<unsigned> architectural_bit(const CorePmu& pmu, const Encoding& encoding);

}  // namespace perftally::events
