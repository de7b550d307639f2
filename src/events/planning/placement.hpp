// Whether core events can all hold a counter at once.
#pragma once

#include <span>

#include "events/event.hpp"

namespace perftally::events {

/// Encodings of other kinds than core need no counter.
bool can_place(std::span<const Encoding* const> encodings, Vendor vendor);

}  // namespace perftally::events
