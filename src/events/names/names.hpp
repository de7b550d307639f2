// Looks a name up in every source, the cheapest first.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "events/catalog.hpp"

namespace perftally::events {

/// What names are looked up in.
struct Sources {
  const Machine& machine;
  const EventTables* tables = nullptr;
  bool suggests = true;  ///< An unknown name is worth a search for near ones, which is slow.
};

/// `text` is a name with its modifiers. A tracepoint glob gives several events, each with its
/// `name` set.
Result<std::vector<Event>> resolve_name(const Sources& sources, std::string_view text);

/// Every name, in the order of the sources.
std::vector<Listing> list_names(const Sources& sources);

}  // namespace perftally::events
