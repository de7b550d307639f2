// Makes sides of the operands: loads the saved results, and splits the commands into words.
#pragma once

#include "commands/compare/side.hpp"

namespace perftally::tool {

/// Quotes and backslashes work as in the shell. Nothing is expanded, and its operators are refused.
Result<std::vector<std::string>> split_command(std::string_view text);

/// Whether an operand names a saved result, and not a command.
bool names_saved_result(const std::string& operand);

Result<std::vector<Side>> sides_of(const CompareOptions& options);

/// Gives the programs' paths one length, with extra slashes: they lie on the stack, and move all
/// else that does.
void even_out_paths(std::span<Side> sides);

/// All that may be the path of a file which the comparison reads or runs.
std::vector<std::string> files_named(const CompareOptions& options);

}  // namespace perftally::tool
