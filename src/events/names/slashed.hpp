// Events with terms between slashes: cpu/event=0x3c/, cpu_core/loads/, cycles/period=1000/.
#pragma once

#include <vector>

#include "events/names/names.hpp"
#include "events/names/syntax.hpp"

namespace perftally::events {

Result<std::vector<Event>> resolve_slashed(const Sources& sources, const EventSpec& spec);

}  // namespace perftally::events
