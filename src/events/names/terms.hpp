// Turns terms such as "event=0x3c,edge" into the config bits of an encoding.
#pragma once

#include <span>

#include "events/machine/pmu.hpp"
#include "events/names/syntax.hpp"

namespace perftally::events {

/// Whether `term` names one of the PMU's format fields, or a whole config word.
bool sets_bits(const Pmu& pmu, const Term& term);

/// Applies `terms` to each of the event's encodings: whole config words first, then fields.
Result<void> apply_terms(const Machine& machine, Event& event, std::span<const Term> terms);

/// Encodes an event that sysfs names. `given` holds the user's terms, which must supply a value for
/// each "field=?" parameter of the alias.
Result<Event> encode_alias(const Machine& machine, const Pmu& pmu, const SysfsEvent& alias,
                           std::span<const Term> given = {});

}  // namespace perftally::events
