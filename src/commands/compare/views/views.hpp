// A comparison for a terminal, a program, a pull request and a browser.
#pragma once

#include <string>

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

/// `functions` is how many of those that moved to list.
std::string text(const Comparison& comparison, std::size_t functions);
std::string markdown(const Comparison& comparison, std::size_t functions);
std::string html(const Comparison& comparison, std::size_t functions);
std::string json(const Comparison& comparison);

/// The text's lines about the limits.
std::string gate_text(const Comparison& comparison);

}  // namespace perftally::tool
