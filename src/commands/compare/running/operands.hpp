// Turns the operands of `compare` into sides: loads saved results, and splits commands into words.
#pragma once

#include "commands/compare/side.hpp"

namespace perftally::tool {

Result<std::vector<Side>> sides_of(const CompareOptions& options);

/// Pads the programs' paths to the same length with extra slashes. The kernel puts the path on the
/// stack, so its length shifts the alignment of everything there.
void even_out_paths(std::span<Side> sides);

/// Every word that could be the path of a file that the comparison reads or runs.
std::vector<std::string> files_named(const CompareOptions& options);

}  // namespace perftally::tool
