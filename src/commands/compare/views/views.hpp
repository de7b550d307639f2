// The output formats of `perftally compare`.
#pragma once

#include <string>

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

/// These list at most `functions` functions, starting with the one that changed most.
std::string text(const Comparison& comparison, std::size_t functions);
std::string markdown(const Comparison& comparison, std::size_t functions);
std::string html(const Comparison& comparison, std::size_t functions);
std::string json(const Comparison& comparison);

/// Only the lines of text() that give the verdicts on the limits.
std::string gate_text(const Comparison& comparison);

}  // namespace perftally::tool
