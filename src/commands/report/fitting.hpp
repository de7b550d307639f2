// Makes names fit the columns of a terminal. All texts here are UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace perftally::tool {

std::size_t columns_of(std::string_view text);

/// With "…" for its middle, if it is wider than `width`.
std::string cut_to_fit(std::string_view text, std::size_t width);

/// For C++, Rust and Go. Gives up template arguments and parameters first, from the innermost out;
/// then directories and namespaces. The type that a method belongs to goes last.
std::string symbol_to_fit(std::string_view name, std::size_t width);

}  // namespace perftally::tool
