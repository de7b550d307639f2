// Looks for the ways in which a comparison can mislead.
#pragma once

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

std::vector<Error> warnings_on(const Comparison& comparison);

}  // namespace perftally::tool
