// The vendors' events that the built-in top-down metrics need, so that those work without tables.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "events/catalog.hpp"

namespace perftally::events {

std::optional<Event> find_topdown_event(const Machine& machine, std::string_view name);
std::vector<Listing> list_topdown_events(const Machine& machine);

}  // namespace perftally::events
