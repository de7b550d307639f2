#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

namespace perftally {
namespace {

char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

template <class Number, class... Base>
std::optional<Number> parse_whole(std::string_view text, Base... base) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto [stopped_at, error] = std::from_chars(text.data(), end, number, base...);
  if (error != std::errc{} || stopped_at != end) return std::nullopt;
  return number;
}

std::string with_commas(std::string number) {
  const std::size_t first_digit = number.starts_with('-') ? 1 : 0;
  std::size_t end = std::min(number.find('.'), number.size());
  for (; end > first_digit + 3; end -= 3) number.insert(end - 3, 1, ',');
  return number;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string lowercase(std::string_view text) {
  std::string lowered{text};
  std::ranges::transform(lowered, lowered.begin(), to_lower);
  return lowered;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, to_lower, to_lower);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (;;) {
    const std::size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base) {
  if ((base == 0 || base == 16) && (text.starts_with("0x") || text.starts_with("0X"))) {
    return parse_whole<std::uint64_t>(text.substr(2), 16);
  }
  return parse_whole<std::uint64_t>(text, base == 0 ? 10 : base);
}

std::optional<std::int64_t> parse_signed(std::string_view text) {
  return parse_whole<std::int64_t>(text);
}

std::optional<double> parse_double(std::string_view text) { return parse_whole<double>(text); }

std::string group_digits(std::uint64_t number) { return with_commas(std::to_string(number)); }

std::string group_digits(double number, int decimals) {
  return with_commas(fmt::format("{:.{}f}", number, decimals));
}

std::string byte_size(std::uint64_t bytes) {
  const char* unit = "bytes";
  for (const char* larger : {"KiB", "MiB", "GiB"}) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    unit = larger;
  }
  return fmt::format("{} {}", group_digits(bytes), unit);
}

std::size_t character_length(std::string_view bytes) {
  const auto at = [&](std::size_t index) { return static_cast<unsigned char>(bytes[index]); };
  if (at(0) < 0x80) return 1;
  const auto length = static_cast<std::size_t>(std::countl_one(at(0)));
  if (length < 2 || length > 4 || length > bytes.size()) return 0;
  std::uint32_t code = at(0) & (0x7fU >> length);
  for (std::size_t index = 1; index < length; ++index) {
    if ((at(index) & 0xc0) != 0x80) return 0;
    code = code << 6 | (at(index) & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 3> least{0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

std::string as_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = character_length(bytes);
    text += length > 0 ? std::string{bytes.substr(0, length)}
                       : fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes.front()));
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

/// Includes the C1 control codes, which terminals obey both as bare bytes and in UTF-8.
static bool is_control(std::string_view character) {
  if (character.size() > 1 && character[0] != '\xc2') return false;
  const auto code = static_cast<unsigned char>(character.back());
  return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, std::max(character_length(text), 1UL));
    text.remove_prefix(character.size());
    if (!is_control(character)) {
      shown += character;
      continue;
    }
    for (const char c : character) shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return shown;
}

std::string for_terminal(std::string_view bytes) { return printable(as_utf8(bytes)); }

}  // namespace perftally
