// From the sides' counts to changes, verdicts and gates.
#pragma once

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

Pairing pairing_of(const Side& baseline, const Side& candidate);

/// `limit` is null if there is none.
Change change_in(const Quantity& quantity, const Side& baseline, const Side& candidate,
                 const Limit* limit);

Contrast contrast_of(std::span<const Side> sides, std::size_t candidate,
                     const CompareOptions& options);

}  // namespace perftally::tool
