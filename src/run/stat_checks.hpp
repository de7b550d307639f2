// Refuses options that contradict each other, or name what is not there.
#pragma once

#include "base/result.hpp"
#include "run/stat_options.hpp"

namespace perftally::run {

Result<void> check(const StatOptions& options);

}  // namespace perftally::run
