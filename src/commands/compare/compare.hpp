// `perftally compare`, less its flags and its output.
#pragma once

#include "commands/compare/comparison.hpp"
#include "commands/compare/running/rounds.hpp"

namespace perftally::tool {

Result<Comparison> compare(const CompareOptions& options, const RunProgress& on_progress);

}  // namespace perftally::tool
