// Hardware breakpoints: mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS].
#pragma once

#include <string_view>

#include "base/result.hpp"
#include "events/event.hpp"

namespace perftally::events {

bool is_breakpoint(std::string_view text);
Result<Event> parse_breakpoint(const Machine& machine, std::string_view text);

}  // namespace perftally::events
