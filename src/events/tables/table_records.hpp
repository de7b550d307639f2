// The JSON of an event table, as plain records.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.hpp"

namespace perftally::events {

/// The scalar fields of one entry, as text, under the vendors' spelling of their keys. Intel's
/// metrics have lists of aliases, which become fields such as "Events.a", and their threshold's
/// formula is "Threshold".
using Record = std::map<std::string, std::string, std::less<>>;

/// The field that names, in quotes, an unknown key whose value is a number other than 0.
constexpr std::string_view unknown_key_field = "?";

/// Linux's files are an array of entries; Intel's keep that array under "Events" or "Metrics".
Result<std::vector<Record>> read_records(const std::string& path);

}  // namespace perftally::events
