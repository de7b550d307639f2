// Portable event names, such as "loads". Each has one meaning on every CPU, and the tables in data/
// give its event code for each microarchitecture.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "events/event.hpp"
#include "events/machine/machine.hpp"

namespace perftally::events {

struct PortableName {
  std::string_view name;
  std::string_view alias;
  std::optional<std::uint64_t> generic;  ///< The id of the same-named PERF_TYPE_HARDWARE event.
  std::string_view meaning;
};

std::span<const PortableName> portable_names();

/// `name` must be in lower case.
std::optional<Event> find_portable(const Machine& machine, std::string_view name);

}  // namespace perftally::events
