#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "events/names/syntax.hpp"

namespace perftally::events {
namespace {

struct Flag {
  std::string_view letters;  ///< perf's letter, then the other case where that is free.
  bool Modifiers::*member;
};

constexpr std::array<Flag, 9> flags = {{{"uU", &Modifiers::user},
                                        {"kK", &Modifiers::kernel},
                                        {"h", &Modifiers::hypervisor},
                                        {"Gg", &Modifiers::guest},
                                        {"H", &Modifiers::host},
                                        {"Ii", &Modifiers::non_idle},
                                        {"Dd", &Modifiers::pinned},
                                        {"eE", &Modifiers::exclusive},
                                        {"P", &Modifiers::max_precise}}};

constexpr int most_precise = 3;

}  // namespace

Result<void> add_modifiers(Modifiers& modifiers, std::string_view letters, std::string_view event) {
  constexpr std::string_view known =
      "the modifiers are u, k, h, G, H, I, D, e, S, W, P, and p to ppp";
  if (letters.empty()) {
    return malformed(fmt::format("no modifier follows the colon in {}", quote(event)),
                     std::string{known});
  }
  for (const char letter : letters) {
    const auto* flag = std::ranges::find_if(flags, [&](const Flag& candidate) {
      return candidate.letters.find(letter) != std::string_view::npos;
    });
    if (flag != flags.end()) {
      modifiers.*flag->member = true;
    } else if (letter == 'p' && modifiers.precise < most_precise) {
      ++modifiers.precise;
    } else if (letter != 'W' && letter != 'S') {
      // W lets perf split a group, which we always may. S matters only to sampling.
      return malformed(fmt::format("bad modifier {} in {}", quote(letters), quote(event)),
                       std::string{known});
    }
  }
  return {};
}

void add_modifiers(Modifiers& modifiers, const Modifiers& more) {
  for (const Flag& flag : flags) modifiers.*flag.member |= more.*flag.member;
  modifiers.precise = std::max(modifiers.precise, more.precise);
}

std::string spell(const Modifiers& modifiers) {
  std::string letters;
  for (const Flag& flag : flags) {
    if (modifiers.*flag.member) letters += flag.letters.front();
  }
  return letters.append(static_cast<std::size_t>(modifiers.precise), 'p');
}

std::string Event::counted_as(const Modifiers& actual) const {
  const std::string letters = spell(actual);
  if (letters.empty() || canonical.ends_with('/')) return canonical + letters;
  return canonical + ':' + letters;
}

}  // namespace perftally::events
