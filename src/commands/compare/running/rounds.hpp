// Runs the commands in rounds, each once in every round, until their counts are precise enough.
#pragma once

#include <functional>

#include "commands/compare/side.hpp"

namespace perftally::tool {

/// Receives the numbers of finished and planned runs. More are planned if the counts are noisy.
using RunProgress = std::function<void(std::size_t done, std::size_t planned)>;

/// Fills in the counts of the sides that are commands. Their standard error goes to the kind of
/// file that the saved result records, or to `assumed_errors` if it records none.
Result<void> run_rounds(std::span<Side> sides, const CompareOptions& options,
                        StreamKind assumed_errors, const RunProgress& on_progress);

}  // namespace perftally::tool
