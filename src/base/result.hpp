// Internal helpers for the public Result and Error types.
#pragma once

#include <perftally/result.hpp>

#include <string>
#include <string_view>
#include <utility>

namespace perftally {

/// An error that reads "`action`: <strerror text>", with the Errc that matches `errno_value`.
Error system_error(int errno_value, std::string_view action, std::string fix = {});

/// Splits a reason in the form of Error::message() into the cause and the fix, which may be empty.
std::pair<std::string, std::string> split_reason(const std::string& reason);

}  // namespace perftally

/// Returns the error of a failed Result from the enclosing function.
#define PERFTALLY_TRY(result)                                  \
  do {                                                         \
    if (auto&& tried = (result); !tried) return tried.error(); \
  } while (false)
