#include "engines/soft/functions/function_match.hpp"

#include <algorithm>
#include <array>

#include "profile/symbols/demangle.hpp"
#include "text/fitting.hpp"

namespace perftally::soft {
namespace {

using Match = FunctionPattern::Match;

bool starts_with_tokens(TokenSpan tokens, std::initializer_list<std::string_view> start) {
  return tokens.size() >= start.size() && std::equal(start.begin(), start.end(), tokens.begin());
}

class TokenMatcher {
 public:
  TokenMatcher(TokenSpan symbol, Match kind) : symbol_(symbol), kind_(kind) {}

  [[nodiscard]] bool matches(TokenSpan name) {
    // A name without "::" may not omit namespaces, or `read` would be ambiguous in every program.
    may_skip_scopes_ = kind_ == Match::shortened && std::ranges::count(name, "::") != 0;
    steps_left_ = 100'000;
    return matches_from(0, name, "");
  }

 private:
  /// `last` is the previous token of the name.
  bool matches_from(std::size_t at, TokenSpan name, std::string_view last) {
    for (; at < symbol_.size(); ++at, last = name[0], name = name.subspan(1)) {
      if (--steps_left_ < 0) return false;
      std::size_t optional = size_of_optional_part(at);
      if (optional == 0 && kind_ == Match::shortened) optional = size_of_implied_part(at);
      if (optional != 0 && matches_from(at + optional, name, last)) return true;
      // A name may omit its outer scopes, but no scope in the middle.
      if (may_skip_scopes_ && last != "::" && is_word(symbol_[at]) &&
          starts_with_tokens(symbol_.subspan(at + 1), {"::"}) && matches_from(at + 2, name, last))
        return true;
      if (!name.empty() && name[0] == "crate" && may_skip_scopes_ && is_word(symbol_[at])) continue;
      if (name.empty() || name[0] != symbol_[at]) return false;
    }
    return name.empty();
  }

  /// The number of tokens at `at` that any name may omit, or 0.
  [[nodiscard]] std::size_t size_of_optional_part(std::size_t at) const {
    const TokenSpan rest = symbol_.subspan(at);
    if (starts_with_tokens(rest, {"(", "anonymous", "namespace", ")", "::"})) return 5;
    for (const char* inline_namespace : {"__cxx11", "__1", "__ndk1", "_V2"}) {
      if (starts_with_tokens(rest, {inline_namespace, "::"})) return 2;
    }
    if (rest[0] == "@" && rest.back() != "plt") return rest.size();  // A symbol version.
    if (at == 0 || symbol_[at - 1] == "::") return 0;
    const std::size_t size = size_of_brackets(rest);
    if (rest[0] == "<" || rest[0] == "[") return size;  // Type arguments, or an ABI tag.
    if (rest[0] != "(" || size == 0) return 0;
    // The parameters of a lambda, or of the function that holds one.
    const TokenSpan after = rest.subspan(size);
    if (starts_with_tokens(after, {"const", "::"})) return size + 1;
    return starts_with_tokens(after, {"::"}) || starts_with_tokens(after, {"#"}) ? size : 0;
  }

  /// The number of tokens at `at` that a shortened name may omit: default template arguments, and
  /// `const`.
  [[nodiscard]] std::size_t size_of_implied_part(std::size_t at) const {
    const TokenSpan rest = symbol_.subspan(at);
    if (rest[0] == "const") return 1;
    if (rest[0] != ",") return 0;
    std::size_t size = 1;
    while (size < rest.size() && rest[size] != ">" && rest[size] != ")")
      size += std::max<std::size_t>(size_of_brackets(rest.subspan(size)), 1);
    return size < rest.size() && rest[size] == ">" ? size : 0;
  }

  TokenSpan symbol_;
  Match kind_;
  bool may_skip_scopes_ = false;
  int steps_left_ = 0;  ///< Bounds the backtracking.
};

bool fits(TokenSpan symbol, TokenSpan name, Match kind) {
  return TokenMatcher{symbol, kind}.matches(name);
}

/// Rewrites a name towards the demangler's spelling, which puts `const` after a type and expands
/// `string`.
Tokens as_demangled(TokenSpan name) {
  Tokens tokens;
  for (const std::string& token : name) {
    if (token == "string" || token == "string_view") {
      tokens.insert(tokens.end(), {"basic_" + token, "<", "char", ">"});
    } else if (token != "const") {
      tokens.push_back(token);
    }
  }
  return tokens;
}

Match match_cpp_or_rust(std::string_view mangled, TokenSpan name) {
  const bool has_parameters = std::ranges::count(name, "(") != 0;
  std::vector<Tokens> spellings{name_tokens(profile::demangle(mangled))};
  if (has_parameters) spellings.push_back(name_tokens(profile::demangle_with_parameters(mangled)));
  const std::vector<Tokens> methods = rust_method_spellings(spellings[0]);
  // "Type::f" is the full name of an inherent method, in both of Rust's manglings.
  const std::size_t full = spellings.size() + (methods.size() == 2 ? 2 : 0);
  spellings.insert(spellings.end(), methods.begin(), methods.end());
  for (std::size_t index = 0; index < full; ++index) {
    if (fits(spellings[index], name, Match::full)) return Match::full;
  }
  for (const Tokens& spelling : spellings) {
    if (fits(spelling, name, Match::shortened) ||
        fits(spelling, as_demangled(name), Match::shortened))
      return Match::shortened;
  }
  return Match::none;
}

Match match_go(std::string_view mangled, std::string_view name) {
  if (mangled.ends_with(".abi0")) mangled.remove_suffix(5);  // Go's suffix for assembly functions.
  const std::string symbol = without_go_receiver_marks(profile::demangle(mangled));
  const std::string wanted = without_go_receiver_marks(name);
  if (is_called(symbol, wanted)) return Match::full;
  const auto is_wanted = [&](const std::string& spelling) { return is_called(spelling, wanted); };
  return std::ranges::any_of(short_go_spellings(symbol), is_wanted) ? Match::shortened
                                                                    : Match::none;
}

/// Matches a compiler's clone, such as `sum.constprop.0`. Not for Go, whose names contain dots.
bool is_copy_of(std::string_view symbol, std::string_view name) {
  return symbol.starts_with(name) && symbol.substr(name.size()).starts_with('.');
}

/// The last word outside brackets that mangling leaves as it is, or nothing.
std::string word_in_mangled_form(TokenSpan name) {
  constexpr std::array abbreviated{
      "std",           "allocator",     "basic_string",   "string",  "string_view",
      "basic_istream", "basic_ostream", "basic_iostream", "istream", "ostream",
      "iostream",      "const",         "volatile",       "crate"};
  std::string word;
  for (std::size_t at = 0; at < name.size() && !name[at].starts_with("operator") && name[at] != "@";
       at += std::max<std::size_t>(size_of_brackets(name.subspan(at)), 1)) {
    const bool is_ascii =
        std::ranges::all_of(name[at], [](char byte) { return (byte & 0x80) == 0; });
    if (is_word(name[at]) && is_ascii && std::ranges::count(abbreviated, name[at]) == 0)
      word = name[at];
  }
  return word;
}

std::string_view without_scopes(std::string_view name) {
  const std::size_t last = name.find_last_of(":.");
  return last == std::string_view::npos ? name : name.substr(last + 1);
}

}  // namespace

bool is_called(std::string_view symbol, std::string_view name) {
  return fits(name_tokens(symbol), name_tokens(name), Match::full);
}

bool has_last_name_of(std::string_view symbol, std::string_view name) {
  const std::string_view last = without_scopes(name.substr(0, name.find('(', 1)));
  if (last.empty()) return false;
  for (std::size_t at = symbol.find(last); at != std::string_view::npos;
       at = symbol.find(last, at + 1)) {
    const bool starts_a_name = at == 0 || symbol[at - 1] == ':' || symbol[at - 1] == '.';
    if (starts_a_name && is_called(symbol.substr(at), last)) return true;
  }
  return false;
}

std::string without_arguments(std::string_view symbol) {
  const Tokens tokens = name_tokens(without_go_receiver_marks(symbol));
  std::string plain;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const bool follows_name = at > 0 && is_word(tokens[at - 1]);
    const std::size_t size = follows_name ? size_of_brackets(TokenSpan{tokens}.subspan(at)) : 0;
    if (size == 0) plain += tokens[at] + ' ';
    if (size != 0) at += size - 1;
  }
  return plain;
}

FunctionPattern::FunctionPattern(std::string_view name) {
  for (bool more = true; more;) {
    const std::size_t end = name.find(or_separator);
    std::string_view text = name.substr(0, end);
    const bool is_absolute = text.starts_with("::");
    if (is_absolute) text.remove_prefix(2);
    const Tokens tokens = name_tokens(text);
    names_.push_back({std::string{text}, tokens, word_in_mangled_form(tokens), is_absolute});
    more = end != std::string_view::npos;
    if (more) name.remove_prefix(end + or_separator.size());
  }
}

bool FunctionPattern::may_match(std::string_view mangled) const {
  return std::ranges::any_of(names_, [mangled](const Name& name) {
    return mangled.find(name.word) != std::string_view::npos;
  });
}

Match FunctionPattern::match_one(const Name& name, std::string_view mangled, bool in_go_program) {
  if (mangled.find(name.word) == std::string_view::npos) return Match::none;
  if (is_called(mangled, name.text)) return Match::full;
  if (in_go_program && !profile::is_mangled(mangled)) return match_go(mangled, name.text);
  if (is_copy_of(mangled, name.text)) return Match::full;
  if (!profile::is_mangled(mangled)) return Match::none;
  const Match match = match_cpp_or_rust(mangled, name.tokens);
  return name.is_absolute && match == Match::shortened ? Match::none : match;
}

Match FunctionPattern::match(std::string_view mangled, bool in_go_program) const {
  Match best = Match::none;
  for (const Name& name : names_) best = std::max(best, match_one(name, mangled, in_go_program));
  return best;
}

}  // namespace perftally::soft
