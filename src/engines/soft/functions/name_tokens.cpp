#include "engines/soft/functions/name_tokens.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace perftally::soft {
namespace {

bool is_word_byte(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  return std::isalnum(value) != 0 || byte == '_' || byte == '$' || value >= 0x80;
}

std::string_view take_word(std::string_view& text) {
  const auto size = std::ranges::find_if_not(text, is_word_byte) - text.begin();
  const std::string_view word = text.substr(0, static_cast<std::size_t>(size));
  text.remove_prefix(word.size());
  return word;
}

bool take_mark(std::string_view& text, std::string_view mark) {
  if (!trim(text).starts_with(mark)) return false;
  text = trim(text).substr(mark.size());
  return true;
}

/// What follows the word "operator". Empty for a conversion, whose type is made of other tokens.
std::string take_operator(std::string_view& text) {
  std::string_view rest = trim(text);
  if (std::string word{take_word(rest)}; word == "new" || word == "delete") {
    text = rest;
    return word + (take_mark(text, "[]") ? "[]" : "");
  }
  for (const char* mark :
       {"<=>", "<<=", ">>=", "->*", "()", "[]", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&",
        "||",  "++",  "--",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<",  ">"}) {
    if (take_mark(text, mark)) return mark;
  }
  return "";
}

/// The index of `word` outside all brackets, or the size of `tokens`.
std::size_t find_outside_brackets(TokenSpan tokens, std::string_view word) {
  std::size_t at = 0;
  while (at < tokens.size() && tokens[at] != word)
    at += std::max<std::size_t>(size_of_brackets(tokens.subspan(at)), 1);
  return at;
}

Tokens joined_tokens(std::initializer_list<TokenSpan> parts) {
  Tokens whole;
  for (const TokenSpan part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

bool is_go_version(std::string_view text) {
  return text.starts_with('v') && parse_unsigned(text.substr(1), 10);
}

}  // namespace

bool is_word(std::string_view token) { return !token.empty() && is_word_byte(token.front()); }

Tokens name_tokens(std::string_view name) {
  Tokens tokens;
  while (!(name = trim(name)).empty()) {
    if (std::string word{take_word(name)}; !word.empty()) {
      if (word == "operator") word += take_operator(name);
      if (std::isdigit(static_cast<unsigned char>(word.front())) != 0)
        word.resize(word.find_last_not_of("uUlL") + 1);
      tokens.push_back(std::move(word));
      continue;
    }
    const std::size_t size = name.starts_with("::") || name.starts_with("->") ? 2 : 1;
    const bool is_turbofish = name.starts_with("::<") && !name.starts_with("::<impl ");
    if (!is_turbofish) tokens.emplace_back(name.substr(0, size));
    name.remove_prefix(size);
  }
  return tokens;
}

std::size_t size_of_brackets(TokenSpan tokens) {
  constexpr std::string_view opening = "<([{";
  const std::size_t kind = tokens.empty() ? opening.npos : opening.find(tokens[0].front());
  if (kind == opening.npos) return 0;
  const std::string close{">)]}"[kind]};
  int depth = 0;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at] == tokens[0]) ++depth;
    if (tokens[at] == close && --depth == 0) return at + 1;
  }
  return 0;
}

std::vector<Tokens> rust_method_spellings(TokenSpan name) {
  const std::size_t start = static_cast<std::size_t>(std::ranges::find(name, "<") - name.begin());
  const std::size_t size = size_of_brackets(name.subspan(start));
  if (size < 3) return {};
  const bool is_impl = name[start + 1] == "impl" && start > 0 && name[start - 1] == "::";
  if (start != 0 && !is_impl) return {};
  const TokenSpan inside = name.subspan(start + (is_impl ? 2 : 1), size - (is_impl ? 3 : 2));
  const TokenSpan rest = name.subspan(start + size);
  const Tokens open{"<"};
  const Tokens close{">"};
  const std::size_t middle = find_outside_brackets(inside, is_impl ? "for" : "as");
  if (middle == inside.size())
    return {joined_tokens({inside, rest}), joined_tokens({open, inside, close, rest})};
  const TokenSpan type = is_impl ? inside.subspan(middle + 1) : inside.first(middle);
  const TokenSpan trait = is_impl ? inside.first(middle) : inside.subspan(middle + 1);
  return {joined_tokens({type, rest}), joined_tokens({open, type, close, rest}),
          joined_tokens({trait, rest}),
          joined_tokens({open, type, Tokens{"as"}, trait, close, rest})};
}

std::string without_go_receiver_marks(std::string_view name) {
  std::string plain{name};
  const std::size_t open = plain.find('(');
  const std::size_t close = plain.find(").");
  if (open >= close || close == plain.npos || open > plain.find('[')) return plain;
  plain.erase(close, 1);
  return plain.erase(open, plain[open + 1] == '*' ? 2 : 1);
}

std::vector<std::string> short_go_spellings(std::string_view name) {
  const std::size_t slash = name.substr(0, name.find('[')).rfind('/');
  const std::string_view last = name.substr(slash + 1);
  std::string_view package = last.substr(0, last.find('.'));
  std::string_view member = last.substr(std::min(package.size() + 1, last.size()));
  // A package's name leaves out the version of "yaml.v3" and of "chi/v5".
  if (const std::size_t dot = member.find('.'); is_go_version(member.substr(0, dot))) {
    member.remove_prefix(dot + 1);
  } else if (slash != name.npos && is_go_version(package)) {
    package = name.substr(0, slash);
    package.remove_prefix(package.rfind('/') + 1);
  }
  std::vector spellings{std::string{last}, std::string{package} + '.' + std::string{member}};
  const Tokens tokens = name_tokens(member);
  if (find_outside_brackets(tokens, ".") < tokens.size()) spellings.emplace_back(member);
  return spellings;
}

}  // namespace perftally::soft
