// The event names that need neither sysfs nor vendors' tables: our portable names, perf's generic,
// cache and software events, raw codes, and the events of the built-in top-down metrics.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "events/catalog.hpp"

namespace perftally::events {

/// Finds a portable, generic, software or raw ("r1a8") event. `name` has no modifiers.
std::optional<Event> find_builtin(const Machine& machine, std::string_view name);
std::vector<Listing> list_builtin();

/// Finds one of perf's generic cache events, such as "llc-load-misses". `name` is in lower case.
std::optional<Event> find_cache_event(const Machine& machine, std::string_view name);
std::vector<Listing> list_cache_events();

/// Finds a vendor's event that the built-in top-down metrics use.
std::optional<Event> find_topdown_event(const Machine& machine, std::string_view name);
std::vector<Listing> list_topdown_events(const Machine& machine);

}  // namespace perftally::events
