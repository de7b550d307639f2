// Warms the commands up, and runs them in turn until their counts are sure enough.
#pragma once

#include <functional>

#include "commands/compare/side.hpp"

namespace perftally::tool {

/// The runs that were made and that are planned. The plan grows if the counts are noisy.
using RunProgress = std::function<void(std::size_t done, std::size_t planned)>;

/// Fills in the sides that are commands. `assumed_errors` is where their standard error goes if a
/// saved result does not say where its own went.
Result<void> run_rounds(std::span<Side> sides, const CompareOptions& options,
                        StreamKind assumed_errors, const RunProgress& on_progress);

}  // namespace perftally::tool
