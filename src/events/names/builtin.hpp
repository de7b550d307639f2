// The names that every machine knows: our portable ones, and perf's generic and software ones.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "events/catalog.hpp"

namespace perftally::events {

/// `name` has no modifiers. Raw events such as "r1a8" are among these.
std::optional<Event> find_builtin(const Machine& machine, std::string_view name);
std::vector<Listing> list_builtin();

}  // namespace perftally::events
