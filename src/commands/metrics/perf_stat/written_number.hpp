// Numbers as perf writes them in any locale, and as spreadsheets save them again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace perftally::tool {

/// Its value is `digits` times ten to the `exponent`.
struct WrittenNumber {
  std::string digits;
  int exponent = 0;
  /// The mark of "1,234" or "1.234". It is read as a group's, but could be a decimal one.
  char unclear_mark = 0;

  /// "1,405,318", "1.405.318", "1 405 318,5", "0,59" or "4.00012E+09". There is no sign.
  static std::optional<WrittenNumber> parse(std::string_view text);

  /// The other reading of an unclear mark.
  [[nodiscard]] WrittenNumber with_decimals() const {
    return {digits, unclear_mark != 0 ? -3 : exponent};
  }
  [[nodiscard]] bool has_fraction() const;
  /// Without the fraction, and never through a double. Empty beyond 64 bits.
  [[nodiscard]] std::optional<std::uint64_t> whole() const;
  [[nodiscard]] double value() const;
};

/// A share or a time, in which a single comma or point is always the decimal one.
std::optional<double> parse_decimal(std::string_view text);

/// Of a number of seconds.
std::optional<std::uint64_t> nanoseconds(std::string_view seconds);

bool is_digits(std::string_view text);

}  // namespace perftally::tool
