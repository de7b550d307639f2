// Refuses options that contradict each other, or name what is not there.
#pragma once

#include "base/result.hpp"
#include "measure/options.hpp"

namespace perftally::tool {

Result<void> check(const MeasureOptions& options);

}  // namespace perftally::tool
