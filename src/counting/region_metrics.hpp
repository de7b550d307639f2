// Forwards to MetricSet::evaluate_region, which new code should call.
#pragma once

#include "metrics/selection.hpp"

namespace perftally::counting {

inline auto evaluate(const metrics::MetricSet& set, std::span<const Count> counts) {
  return set.evaluate_region(counts);
}

}  // namespace perftally::counting
