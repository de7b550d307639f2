// Runs the commands in rounds, each once in every round, until their counts are precise enough.
#pragma once

#include <functional>

#include "commands/compare/side.hpp"

namespace perftally::tool {

/// Is told how many runs are done and planned. The plan grows if the counts are noisy.
using RunProgress = std::function<void(std::size_t done, std::size_t planned)>;

/// Fills in the counts of the sides that are commands. Their standard error goes to the same kind
/// of file as a saved result's did, or to `assumed_errors` if the saved result does not record
/// that.
Result<void> run_rounds(std::span<Side> sides, const CompareOptions& options,
                        StreamKind assumed_errors, const RunProgress& on_progress);

}  // namespace perftally::tool
