// Forwards to text/tables/ until its users have switched.
#pragma once

#include "text/tables/count_table.hpp"
#include "text/tables/table.hpp"

namespace perftally::counting {
using perftally::format_counts;
using perftally::format_value;
using perftally::wrap;
using TableOptions = CountTableOptions;
}  // namespace perftally::counting
