// Why a limit that the figures pass or exceed may still be undecided.
#pragma once

#include "commands/compare/comparison.hpp"

namespace perftally::tool {

/// `change` has a limit, and the gate that its interval gives.
std::optional<Error> doubt_on(const Change& change, const Side& baseline, const Side& candidate);

/// Says so if the side's first run was unlike its later ones. With a `limit`, a count of work that
/// later repeats exactly need differ only by that percentage.
std::optional<Error> unlike_first_run(const Side& side, const Quantity& quantity,
                                      std::optional<double> limit = {});

}  // namespace perftally::tool
