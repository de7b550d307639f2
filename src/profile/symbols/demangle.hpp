// Symbols' names as people wrote them.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace perftally::profile {

/// C++ without return type and parameters, and Rust without hashes, as perf shows them. Go without
/// the escapes in its package paths. Any other name stays as it is.
std::string demangle(std::string_view symbol);

/// The same, but a C++ function has its parameters.
std::string demangle_with_parameters(std::string_view symbol);

/// Whether it has the form of a C++ or Rust symbol.
bool is_mangled(std::string_view symbol);

/// What parts the names of code that belongs to one of several functions, we cannot tell which.
inline constexpr std::string_view or_separator = " or ";
/// "a or b or c", or "a or b or 5 others". Names that are equal count once.
std::string any_of_names(std::span<const std::string> names);

}  // namespace perftally::profile
