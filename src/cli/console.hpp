// The tool's own output and errors.
#pragma once

#include <string_view>

#include "base/result.hpp"

namespace perftally::tool {

/// Our own failure, in a command that wraps no other.
constexpr int exit_failure = 2;

/// To standard output.
Result<void> print(std::string_view text);
/// Shows the cause and the fix on standard error, and returns `status`.
int fail(const Error& error, int status = exit_failure);
/// The same, for a fault that does not stop the command.
void warn(const Error& error);
/// Prints, and returns the status to exit with.
int finish(std::string_view text);

}  // namespace perftally::tool
