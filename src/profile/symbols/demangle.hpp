// Turns mangled C++, Rust and Go symbols into the names used in source code.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace perftally::profile {

/// As in perf, C++ names lose their return type and parameters, and Rust names lose their hashes.
/// Go names lose the escapes in their package paths. Any other name is returned unchanged.
std::string demangle(std::string_view symbol);

/// Like demangle(), but a C++ function keeps its parameters.
std::string demangle_with_parameters(std::string_view symbol);

/// Whether `symbol` has the form of a mangled C++ or Rust name.
bool is_mangled(std::string_view symbol);

/// Joins candidate names as "a or b or c", or "a or b or 5 others". Duplicates count once.
std::string any_of_names(std::span<const std::string> names);

}  // namespace perftally::profile
