// Our portable names: one meaning each, mapped for each CPU in data/.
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
  std::optional<std::uint64_t> generic;  ///< The PERF_TYPE_HARDWARE event of the same name.
  std::string_view meaning;
};

std::span<const PortableName> portable_names();

/// `name` is in lower case.
std::optional<Event> find_portable(const Machine& machine, std::string_view name);

}  // namespace perftally::events
