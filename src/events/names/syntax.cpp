#include "events/names/syntax.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace perftally::events {
namespace {

constexpr auto npos = std::string_view::npos;

/// The first `wanted` that is not between single quotes.
std::size_t find_unquoted(std::string_view text, char wanted, std::size_t from) {
  bool is_quoted = false;
  for (std::size_t i = from; i < text.size(); ++i) {
    if (text[i] == '\'') is_quoted = !is_quoted;
    if (text[i] == wanted && !is_quoted) return i;
  }
  return npos;
}

/// Where the name at the start of `text` ends. The slash of "mem:0x1000/8" is part of the name.
std::size_t end_of_head(std::string_view text) {
  constexpr std::string_view stops = ",{}/";
  std::size_t end = text.find_first_of(stops);
  const bool has_length = equal_ignoring_case(text.substr(0, 4), "mem:") && end != npos &&
                          text[end] == '/' && text.find_first_of("0123456789", end) == end + 1;
  if (has_length) end = text.find_first_of(stops, end + 1);
  return std::min(end, text.size());
}

class ListParser {
 public:
  explicit ListParser(std::string_view list) : list_(list), rest_(list) {}

  Result<std::vector<EventSpec>> parse() {
    do {
      PERFTALLY_TRY(accept('{') ? parse_group() : parse_event());
    } while (accept(','));
    if (!trim(rest_).empty()) return unexpected();
    return std::move(specs_);
  }

 private:
  bool accept(char wanted) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  [[nodiscard]] Error unexpected() const {
    return malformed(fmt::format("unexpected {} in {}", quote(trim(rest_)), quote(list_)),
                     "separate events with commas, and write a group as {a,b}");
  }

  /// What follows a closing slash or brace: nothing, "u" or ":u".
  Result<void> parse_suffix(Modifiers& modifiers) {
    const bool has_colon = accept(':');
    const std::string_view letters = trim(take(rest_.find_first_of(",{}")));
    if (letters.empty() && !has_colon) return {};
    return add_modifiers(modifiers, letters, list_);
  }

  Result<void> parse_group() {
    const std::size_t first = specs_.size();
    do {
      if (accept('{')) {
        return malformed(fmt::format("nested groups in {}", quote(list_)),
                         "write them side by side: {a,b},{c,d}");
      }
      PERFTALLY_TRY(parse_event());
    } while (accept(','));
    if (!accept('}')) {
      if (!rest_.empty()) return unexpected();
      return malformed(fmt::format("a group is not closed in {}", quote(list_)),
                       "add the }, and quote the list so that the shell leaves it alone");
    }
    Modifiers shared;
    PERFTALLY_TRY(parse_suffix(shared));
    for (std::size_t i = first; i < specs_.size(); ++i) {
      specs_[i].group = groups_;
      add_modifiers(specs_[i].modifiers, shared);
    }
    ++groups_;
    return {};
  }

  Result<void> parse_slashes(EventSpec& spec) {
    const std::size_t end = find_unquoted(rest_, '/', 0);
    if (end == npos) {
      return malformed(fmt::format("the terms after {} are not closed", quote(spec.head + '/')),
                       "end them with a slash, as in cpu/event=0x3c/");
    }
    auto terms = parse_terms(take(end));
    PERFTALLY_TRY(terms);
    spec.terms = std::move(*terms);
    rest_.remove_prefix(1);
    return parse_suffix(spec.modifiers);
  }

  Result<void> parse_event() {
    const std::string_view start = rest_ = trim(rest_);
    EventSpec spec{.head = std::string{trim(take(end_of_head(rest_)))}};
    if (spec.head.empty()) {
      return malformed(fmt::format("an event name is missing in {}", quote(list_)),
                       "give names separated by commas, as in instructions,cycles");
    }
    if (accept('/')) PERFTALLY_TRY(parse_slashes(spec));
    spec.text = trim(start.substr(0, start.size() - rest_.size()));
    if (spec.text.size() > max_event_length || spec.text != printable(spec.text)) {
      return malformed(fmt::format("{} is not an event", quote(spec.text)),
                       fmt::format("use at most {} printable characters", max_event_length));
    }
    if (specs_.size() == max_events) {
      return malformed(fmt::format("more than {} events", max_events), "ask for fewer");
    }
    specs_.push_back(std::move(spec));
    return {};
  }

  std::string_view list_;
  std::string_view rest_;
  std::vector<EventSpec> specs_;
  std::size_t groups_ = 0;
};

Result<Term> parse_term(std::string_view text) {
  const std::size_t equals = text.find('=');
  Term term{.key = std::string{trim(text.substr(0, equals))}};
  if (equals != npos) {
    std::string_view value = trim(text.substr(equals + 1));
    if (value.size() >= 2 && value.front() == '\'' && value.back() == '\'') {
      value = value.substr(1, value.size() - 2);
    }
    term.value = std::string{value};
  }
  if (term.key.empty() || (term.value && term.value->empty())) {
    return malformed(fmt::format("the term {} is incomplete", quote(text)),
                     "write terms as in cpu/event=0x3c,edge/");
  }
  return term;
}

struct ModifierLetter {
  std::string_view letters;  ///< perf's letter, and its other case if perf does not use that.
  bool Modifiers::*member;
};

constexpr std::array<ModifierLetter, 9> modifier_letters = {{{"uU", &Modifiers::user},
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

Result<std::vector<EventSpec>> parse_event_list(std::string_view list) {
  if (list.size() > max_list_length) {
    return malformed(fmt::format("a list of events has more than {} bytes", max_list_length),
                     "ask for fewer");
  }
  return ListParser{list}.parse();
}

Result<std::vector<Term>> parse_terms(std::string_view text) {
  std::vector<Term> terms;
  if (trim(text).empty()) return terms;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(find_unquoted(text, ',', start), text.size());
    auto term = parse_term(text.substr(start, end - start));
    PERFTALLY_TRY(term);
    terms.push_back(std::move(*term));
    start = end + 1;
  }
  return terms;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 100;
  return fmt::format("'{}{}'", printable(text.substr(0, longest)),
                     text.size() > longest ? "..." : "");
}

Error malformed(std::string cause, std::string fix) {
  return {.code = Errc::invalid_argument, .cause = std::move(cause), .fix = std::move(fix)};
}

Result<void> add_modifiers(Modifiers& modifiers, std::string_view letters, std::string_view event) {
  constexpr std::string_view known =
      "the modifiers are u, k, h, G, H, I, D, e, S, W, P, and p to ppp";
  if (letters.empty()) {
    return malformed(fmt::format("no modifier follows the colon in {}", quote(event)),
                     std::string{known});
  }
  for (const char letter : letters) {
    const auto* flag = std::ranges::find_if(modifier_letters, [&](const ModifierLetter& candidate) {
      return candidate.letters.find(letter) != std::string_view::npos;
    });
    if (flag != modifier_letters.end()) {
      modifiers.*flag->member = true;
    } else if (letter == 'p' && modifiers.precise < most_precise) {
      ++modifiers.precise;
    } else if (letter != 'W' && letter != 'S') {
      // Two letters are accepted and ignored. W allows a group to be split, which we do anyway when
      // needed. S matters only to sampling.
      return malformed(fmt::format("bad modifier {} in {}", quote(letters), quote(event)),
                       std::string{known});
    }
  }
  return {};
}

void add_modifiers(Modifiers& modifiers, const Modifiers& more) {
  for (const ModifierLetter& flag : modifier_letters) modifiers.*flag.member |= more.*flag.member;
  modifiers.precise = std::max(modifiers.precise, more.precise);
}

std::string spell(const Modifiers& modifiers) {
  std::string letters;
  for (const ModifierLetter& flag : modifier_letters) {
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
