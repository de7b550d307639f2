// Finds the fields of a table's entry that would be misread or left out of its encoding.
#pragma once

#include "events/machine/machine.hpp"
#include "events/tables/table_records.hpp"

namespace perftally::events {

/// Fails on a field of an event that is wrong whatever the machine.
Result<void> check_event_entry(const Record& entry);

Result<void> check_scale_unit(const Record& entry);

/// Why a checked entry cannot be encoded for this machine, with the key. Empty if it can.
std::string obstacle_to_entry(const Machine& machine, const Record& entry);

}  // namespace perftally::events
