// Forwards to text/tables/ until its users have switched.
#pragma once

#include "text/tables/metric_tree.hpp"

namespace perftally::counting {
using perftally::format_metrics;
}  // namespace perftally::counting
