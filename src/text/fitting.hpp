// Shortens names to fit a column of a table. All strings here are UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace perftally {

/// Separates the alternative names of code that may belong to any of several functions.
inline constexpr std::string_view or_separator = " or ";

/// Replaces the middle of `text` with "…" if `text` is wider than `width`.
std::string cut_to_fit(std::string_view text, std::size_t width);

/// Shortens a C++, Rust or Go symbol. Drops template arguments and parameters first, innermost
/// first; then directories and namespaces; and last of all the type that a method belongs to.
std::string symbol_to_fit(std::string_view name, std::size_t width);

}  // namespace perftally
