// Forwards to text/fitting.hpp until its users have switched.
#pragma once

#include "text/fitting.hpp"
#include "text/tables/table.hpp"

namespace perftally::tool {
using perftally::cut_to_fit;
using perftally::symbol_to_fit;
inline std::size_t columns_of(std::string_view text) { return display_width(text); }
}  // namespace perftally::tool
