#include "commands/metrics/perf_stat/written_number.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/text.hpp"

namespace perftally::tool {
namespace {

constexpr std::string_view all_digits = "0123456789";

/// The thousands separators of glibc's locales. The lone \xa0 is Latin-1's no-break space.
constexpr std::string_view group_marks[] = {",",      ".",      "'",      " ",     "\xa0",
                                            "\u2009", "\u202f", "\u2019", "\u066c"};

bool is_decimal_mark(std::string_view mark) {
  return mark == "." || mark == "," || mark == "\u066b";
}

/// A run of digits, and the characters before it.
struct DigitRun {
  std::string_view mark;
  std::string_view digits;
};

std::vector<DigitRun> digit_runs(std::string_view text) {
  std::vector<DigitRun> runs;
  while (!text.empty()) {
    const std::string_view mark = text.substr(0, text.find_first_of(all_digits));
    text.remove_prefix(mark.size());
    runs.push_back({mark, text.substr(0, text.find_first_not_of(all_digits))});
    text.remove_prefix(runs.back().digits.size());
  }
  return runs;
}

/// Groups have three digits, but two in India and four in Taiwan.
bool are_groups(std::span<const DigitRun> runs) {
  if (runs.size() < 2) return true;
  const std::string_view mark = runs[1].mark;
  const auto is_group = [&](const DigitRun& run) {
    return run.mark == mark && run.digits.size() >= 2 && run.digits.size() <= 4;
  };
  return std::ranges::count(group_marks, mark) > 0 && runs.front().digits.size() <= 4 &&
         runs.back().digits.size() >= 3 && std::ranges::all_of(runs.subspan(1), is_group);
}

bool ends_with_decimals(std::span<const DigitRun> runs, bool has_exponent) {
  if (runs.size() < 2 || !is_decimal_mark(runs.back().mark)) return false;
  if (runs.size() > 2) return runs.back().mark != runs[1].mark;
  return has_exponent || runs[1].digits.size() != 3 || runs[0].digits.size() > 3 ||
         runs[0].digits.starts_with('0');
}

}  // namespace

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(all_digits) == std::string_view::npos;
}

std::optional<WrittenNumber> WrittenNumber::parse(std::string_view text) {
  constexpr std::size_t longest = 80;
  if (text.size() > longest || !is_digits(text.substr(0, 1))) return std::nullopt;
  if (is_digits(text)) return WrittenNumber{std::string{text}};
  std::vector<DigitRun> runs = digit_runs(text);
  if (runs.back().digits.empty()) return std::nullopt;

  WrittenNumber number;
  const std::string last_mark = lowercase(runs.back().mark);
  const bool has_exponent = last_mark == "e" || last_mark == "e+" || last_mark == "e-";
  if (has_exponent) {
    const std::int64_t power = parse_signed(runs.back().digits).value_or(INT64_MAX);
    if (power > 99) return std::nullopt;
    number.exponent = static_cast<int>(last_mark == "e-" ? -power : power);
    runs.pop_back();
  }
  for (const DigitRun& run : runs) number.digits += run.digits;
  if (ends_with_decimals(runs, has_exponent)) {
    number.exponent -= static_cast<int>(runs.back().digits.size());
    runs.pop_back();
  } else if (runs.size() == 2 && runs[1].mark.size() == 1 && is_decimal_mark(runs[1].mark)) {
    number.unclear_mark = runs[1].mark.front();
  }
  return are_groups(runs) ? std::optional{std::move(number)} : std::nullopt;
}

bool WrittenNumber::has_fraction() const {
  const std::size_t last = digits.find_last_not_of('0');
  return last != std::string::npos && static_cast<int>(digits.size() - 1 - last) < -exponent;
}

std::optional<std::uint64_t> WrittenNumber::whole() const {
  std::string plain = digits;
  plain.resize(static_cast<std::size_t>(std::max(0L, std::ssize(digits) + exponent)), '0');
  return plain.empty() ? 0 : parse_unsigned(plain, 10);
}

double WrittenNumber::value() const {
  return parse_double(fmt::format("{}e{}", digits, exponent)).value_or(0);
}

std::optional<double> parse_decimal(std::string_view text) {
  const auto number = WrittenNumber::parse(trim(text));
  return number ? std::optional{number->with_decimals().value()} : std::nullopt;
}

std::optional<std::uint64_t> nanoseconds(std::string_view seconds) {
  const auto number = WrittenNumber::parse(seconds);
  if (!number) return std::nullopt;
  // A German spreadsheet takes perf's decimal point for a separator, and saves "1.000.103.288".
  if (std::ranges::count(seconds, '.') >= 3) return number->whole();
  const double value = number->with_decimals().value();
  if (value >= 1e10) return std::nullopt;
  return static_cast<std::uint64_t>(std::round(value * 1e9));
}

}  // namespace perftally::tool
