// Parses numbers as perf writes them in any locale, and as spreadsheets save them again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace perftally::tool {

/// A number without rounding: `digits` times ten to the power of `exponent`.
struct WrittenNumber {
  std::string digits;
  int exponent = 0;
  /// The mark in "1,234" or "1.234". It is read as a thousands separator, but may mark decimals.
  char unclear_mark = 0;

  /// Accepts "1,405,318", "1.405.318", "1 405 318,5", "0,59" and "4.00012E+09", but no sign.
  static std::optional<WrittenNumber> parse(std::string_view text);

  /// The number with `unclear_mark` read as a decimal mark.
  [[nodiscard]] WrittenNumber with_decimals() const {
    return {digits, unclear_mark != 0 ? -3 : exponent};
  }
  [[nodiscard]] bool has_fraction() const;
  /// The exact integer part. Empty if it needs more than 64 bits.
  [[nodiscard]] std::optional<std::uint64_t> whole() const;
  [[nodiscard]] double value() const;
};

/// Parses a percentage or a time, in which a single comma or point is always the decimal mark.
std::optional<double> parse_decimal(std::string_view text);

/// Parses a number of seconds.
std::optional<std::uint64_t> nanoseconds(std::string_view seconds);

bool is_digits(std::string_view text);

}  // namespace perftally::tool
