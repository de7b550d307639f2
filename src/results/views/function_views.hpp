// The counts of `stat --by function`.
#pragma once

#include <string>

#include "results/run_result.hpp"

namespace perftally::tool {

/// The costliest functions, and the sum of the rest. Empty if the report has none.
std::string functions_text(const RunResult& result);

/// All of them in Callgrind's format, for KCachegrind and callgrind_annotate.
std::string callgrind(const RunResult& result);

}  // namespace perftally::tool
