// A comparison's plots, as inline SVG that compare.css colours.
#pragma once

#include <string>

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

/// The change and its interval, against 0 and the limit. Each has a scale of its own.
std::string interval_plot(const Change& change);

/// A bar from the middle, which reaches the edge at `farthest`.
std::string difference_plot(double difference, double farthest);

/// Each side's value, run by run.
std::string runs_plot(const Change& change);

}  // namespace perftally::tool
