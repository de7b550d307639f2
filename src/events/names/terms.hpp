// Turns terms such as "event=0x3c,edge" into the bits of an encoding.
#pragma once

#include <span>

#include "events/machine/pmu.hpp"
#include "events/names/syntax.hpp"

namespace perftally::events {

/// Whether `term` is a field of the PMU or one of the config words.
bool sets_bits(const Pmu& pmu, const Term& term);

/// `base` with `terms` applied: config words first, then the fields within them.
Result<Encoding> apply_terms(const Machine& machine, const Pmu& pmu, Encoding base,
                             std::span<const Term> terms);

/// A sysfs event. `given` are the user's terms, which must fill in its "field=?" parameters.
Result<Event> encode_alias(const Machine& machine, const Pmu& pmu, const Alias& alias,
                           std::span<const Term> given = {});

}  // namespace perftally::events
