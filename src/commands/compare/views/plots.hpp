// The plots on the HTML page of `compare`. They are inline SVG, coloured by compare.css.
#pragma once

#include <string>

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

/// Plots the change and its interval, with marks for 0 and the limit. Each plot has its own scale.
std::string interval_plot(const CountChange& change);

/// A bar that starts in the middle. It reaches the edge if `difference` is as large as `farthest`.
std::string difference_plot(double difference, double farthest);

/// Plots both sides' values, run by run.
std::string runs_plot(const CountChange& change);

}  // namespace perftally::tool
