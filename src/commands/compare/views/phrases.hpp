// Words and formatted numbers that all output formats of `compare` share. They may contain names
// that users chose, so each format must escape them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

std::string_view word_for(Gate gate);
/// "fewer", "more", "same", "unclear" or "unavailable".
std::string_view word_for(Direction direction);
/// "fewer instructions", "less time", "same". Never "faster", which a count cannot show.
std::string verdict_of(const CountChange& change);

/// "3.612 G", "412.3 ms", or "-".
std::string mean_text(const RunSeries& series);
std::string value_text(const RunSeries& series, double value);
/// "+0.52%". It has enough decimals that a change never shows as 0.
std::string percent_text(double percent);

/// A table's cells for the baseline, the candidate, the change and the interval.
std::vector<std::string> cells_of(const CountChange& change);
/// A table's cells for the baseline, the candidate, the difference and the change.
std::vector<std::string> cells_of(const FunctionChange& change);

/// Explains the verdict on a limit: "+0.52% is above the limit of +0.1%".
std::string gate_reason(const CountChange& change);

/// "10 interleaved pairs", "soft engine", "means".
std::vector<std::string> headline_parts(const Comparison& comparison);

std::span<const FunctionChange> top_functions(const CandidateResult& result, std::size_t most);

}  // namespace perftally::tool
