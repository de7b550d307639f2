// Turns the counts of two sides into changes, and judges each change against its limit.
#pragma once

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

Pairing pairing_of(const Side& baseline, const Side& candidate);

/// `limit` is null if the quantity has none.
CountChange change_in(const Quantity& quantity, const Side& baseline, const Side& candidate,
                      const Limit* limit);

/// The functions whose count of `event` changed, the largest change first. Both sides must have
/// counts of that event by function.
std::vector<FunctionChange> function_changes(const Side& baseline, const Side& candidate,
                                             const std::string& event);

/// Compares `sides[candidate]` with the baseline, which is the first side.
CandidateResult judge_candidate(std::span<const Side> sides, std::size_t candidate,
                                const CompareOptions& options);

}  // namespace perftally::tool
