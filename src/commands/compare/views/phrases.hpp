// The words and figures that all views of a comparison share. Users' names in them are any bytes.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

std::string_view word_for(Gate gate);
/// "fewer", "more", "same", "unclear" or "unavailable".
std::string_view word_for(Direction direction);
/// "fewer instructions", "less time", "same". Never "faster": a count does not know.
std::string verdict_of(const Change& change);

/// "3.612 G", "412.3 ms", or "-".
std::string mean_text(const RunSeries& series);
std::string value_text(const RunSeries& series, double value);
/// "+0.52%". A change is never rounded to 0.
std::string percent_text(double percent);

/// The baseline, the candidate, the change and the interval.
std::vector<std::string> figures_of(const Change& change);
/// The baseline, the candidate, the difference and the change.
std::vector<std::string> figures_of(const FunctionChange& change);

/// What follows a gated quantity's name: "+0.52% is above the limit of +0.1%".
std::string gate_reason(const Change& change);

/// "10 interleaved pairs", "soft engine", "means".
std::vector<std::string> headline_parts(const Comparison& comparison);

std::span<const FunctionChange> first_functions(const Contrast& contrast, std::size_t most);

}  // namespace perftally::tool
