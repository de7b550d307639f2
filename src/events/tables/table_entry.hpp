// What the fields of an entry in an event table mean.
#pragma once

#include <string_view>

#include "events/event.hpp"
#include "events/tables/table_records.hpp"

namespace perftally::events {

/// Empty when the entry lacks the field.
std::string_view field_of(const Record& entry, std::string_view key);

/// 0 when the entry lacks the field. Of alternatives, the kernel wants the first, and moves the
/// event itself.
std::uint64_t number_in(const Record& entry, std::string_view key);

struct ScaleUnit {
  double scale = 1;
  std::string unit;
};

/// The field of that name, such as "6.103515625e-5MiB". The scale is 0 if it has no number.
ScaleUnit scale_unit_of(const Record& entry);

bool is_core_entry(const Record& entry);
Encoding encode_core_entry(const Machine& machine, const CorePmu& pmu, const Record& entry);
/// One encoding for each instance of the entry's unit, or else the reason.
Event encode_uncore_entry(const Machine& machine, const Record& entry);

}  // namespace perftally::events
