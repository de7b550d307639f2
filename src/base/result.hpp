// Result and Error, with the helpers that only our own code needs.
#pragma once

#include <perftally/result.hpp>

#include <string>
#include <string_view>

namespace perftally {

/// "`action`: <what errno says>", under the code that fits.
Error system_error(int errno_value, std::string_view action, std::string fix = {});

}  // namespace perftally

/// Returns the error of a failed Result from the enclosing function.
#define PERFTALLY_TRY(result)                                  \
  do {                                                         \
    if (auto&& tried = (result); !tried) return tried.error(); \
  } while (false)
