// Vendor event names through libpfm4, which is loaded on first use: that takes milliseconds.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/catalog.hpp"

namespace perftally::events {

/// Nothing when libpfm has no event of that name; an error when it has but refuses the rest.
Result<std::optional<Event>> find_in_libpfm(const Machine& machine, std::string_view text);
std::vector<Listing> list_libpfm(const Machine& machine);
/// Why vendor names cannot be looked up at all. Empty when they can.
std::string_view libpfm_failure(const Machine& machine);

}  // namespace perftally::events
