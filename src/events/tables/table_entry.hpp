// Reads the entries of Intel's and Linux's JSON event tables, checks their fields, and encodes
// their events.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "events/event.hpp"

namespace perftally::events {

/// One event or metric: its scalar fields as text, under the vendors' spelling of each key. Intel's
/// lists of aliases are flattened into keys such as "Events.a", and the formula of an Intel
/// threshold is stored under "Threshold".
using TableEntry = std::map<std::string, std::string, std::less<>>;

/// The name of a field that we add. It holds, in quotes, an unknown key that has a non-zero number.
constexpr std::string_view unknown_key_field = "?";

/// Reads a file with a top-level array (Linux), or an array under "Events" or "Metrics" (Intel).
Result<std::vector<TableEntry>> read_entries(const std::string& path);

/// Empty when the entry lacks the field.
std::string_view field_of(const TableEntry& entry, std::string_view key);

/// The field as a number, or 0 if it is missing. If it lists alternatives such as "0xB7, 0xBB",
/// returns the first: the kernel switches to the second by itself.
std::uint64_t number_in(const TableEntry& entry, std::string_view key);

struct ScaleUnit {
  double scale = 1;
  std::string unit;
};

/// Parses the ScaleUnit field, such as "6.103515625e-5MiB". Without a number, the scale is 0.
ScaleUnit scale_unit_of(const TableEntry& entry);

bool is_core_entry(const TableEntry& entry);
Encoding encode_core_entry(const Machine& machine, const CorePmu& pmu, const TableEntry& entry);
/// An event with one encoding for each PMU of the entry's Unit, or with `unavailable` set.
Event encode_uncore_entry(const Machine& machine, const TableEntry& entry);

/// These two checks fail if a field is malformed. They do not depend on the machine.
Result<void> check_event_entry(const TableEntry& entry);
Result<void> check_scale_unit(const TableEntry& entry);

/// Why an entry that passed check_event_entry() cannot be encoded for this machine, or else "".
std::string why_not_encodable(const Machine& machine, const TableEntry& entry);

}  // namespace perftally::events
