// String helpers. None of them looks at the locale.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

/// The width in columns that all text output must fit.
inline constexpr std::size_t screen_width = 80;

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

/// The parts between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);

/// These parse all of `text`, or give nothing. Base 0 is decimal, or hexadecimal after "0x".
std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 0);
std::optional<std::int64_t> parse_signed(std::string_view text);
std::optional<double> parse_double(std::string_view text);

/// Formats 1234567 as "1,234,567".
std::string group_digits(std::uint64_t number);
/// Formats 1234.5 as "1,234.50", if `decimals` is 2.
std::string group_digits(double number, int decimals);
/// Formats 3145728 as "3 MiB", using the largest unit that divides the size exactly.
std::string byte_size(std::uint64_t bytes);

/// Escapes control characters, as in \x1b, so that `text` cannot drive a terminal.
std::string printable(std::string_view text);
/// The length of the character that `bytes` starts with, or 0 if that is not UTF-8 (RFC 3629).
std::size_t character_length(std::string_view bytes);
/// Escapes bytes that are not valid UTF-8, as in \xff, so that different names stay different.
std::string as_utf8(std::string_view bytes);
/// Applies as_utf8, then printable: valid UTF-8 without control characters.
std::string for_terminal(std::string_view bytes);

}  // namespace perftally
