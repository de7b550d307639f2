#include "text/words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace perftally::tool {

std::string duration(std::uint64_t nanoseconds) {
  const double ms = static_cast<double>(nanoseconds) / 1e6;
  if (ms >= 10'000) return group_digits(ms / 1000, 2) + " s";
  return group_digits(ms, ms < 10 ? 2 : 1) + " ms";
}

std::string plural(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", group_digits(number), noun, number == 1 ? "" : "s");
}

std::string quoted_for_shell(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view{"%+,-./:=@_"}.find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string{word};
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string{c};
  return quoted + '\'';
}

std::string broken_to_fit(std::string_view line) {
  constexpr std::string_view indent = "      ";
  std::string out;
  for (std::size_t width = screen_width; line.size() > width;
       width = screen_width - indent.size()) {
    const std::size_t slash = line.rfind('/', width - 1);
    std::size_t end = slash != line.npos && slash > 0 ? slash + 1 : width;
    while ((static_cast<unsigned char>(line[end]) & 0xc0) == 0x80) --end;  // Inside a character.
    out += fmt::format("{}\n{}", line.substr(0, end), indent);
    line.remove_prefix(end);
  }
  return fmt::format("{}{}\n", out, line);
}

std::string headline_of(std::span<const std::string> parts) {
  std::string out = parts.front();
  std::size_t column = out.size();
  for (const std::string& part : parts.subspan(1)) {
    const bool fits = column + 3 + part.size() <= screen_width;
    out += (fits ? " · " : "\n") + part;
    column = part.size() + (fits ? column + 3 : 0);
  }
  return out + '\n';
}

}  // namespace perftally::tool
