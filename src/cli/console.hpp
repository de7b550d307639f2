// Prints the tool's own output, warnings and errors.
#pragma once

#include <string_view>

#include "base/result.hpp"

namespace perftally::tool {

/// The exit status when perftally fails, for commands that do not run another program.
constexpr int exit_failure = 2;

/// Writes `text` to standard output.
Result<void> print(std::string_view text);
/// Shows the cause and the fix on standard error, and returns `status`.
int fail(const Error& error, int status = exit_failure);
/// Shows an error that does not stop the command, as a warning.
void warn(const Error& error);
/// Prints a command's final output, and returns the status to exit with.
int finish(std::string_view text);

/// The status to exit with after a command's work. Prints any error, and then returns `failure`.
int exit_status_of(const Result<int>& status, int failure = exit_failure);
int exit_status_of(const Result<void>& done);

}  // namespace perftally::tool
