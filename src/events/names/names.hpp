// Looks up one item of an event list in every source of names: built-in events, the vendors'
// tables, tracefs, sysfs and libpfm.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "events/catalog.hpp"
#include "events/names/syntax.hpp"

namespace perftally::events {

struct NameSources {
  const Machine& machine;
  const EventTables* tables = nullptr;
  bool suggests = true;  ///< Suggest similar names for an unknown one, which is slow.
};

/// Resolves a name with its modifiers. A tracepoint glob gives several events, each with `name`
/// set.
Result<std::vector<Event>> resolve_name(const NameSources& sources, std::string_view text);

/// Resolves an item with terms between slashes: cpu/event=0x3c/, cpu_core/loads/ or
/// cycles/period=1000/.
Result<std::vector<Event>> resolve_slashed(const NameSources& sources, const EventSpec& spec);

/// Parses a hardware breakpoint: mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS].
Result<Event> parse_breakpoint(const Machine& machine, std::string_view text);

/// Every known event name, listed source by source.
std::vector<Listing> list_names(const NameSources& sources);

}  // namespace perftally::events
