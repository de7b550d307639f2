#include "commands/report/fitting.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "profile/symbols/demangle.hpp"

namespace perftally::tool {
namespace {

/// Characters from U+3000 to U+DFFF, and past U+FFFF, are nearly all wide.
std::size_t columns_from(char first_byte) {
  const auto byte = static_cast<unsigned char>(first_byte);
  if ((byte & 0xc0) == 0x80) return 0;
  return (byte >= 0xe3 && byte <= 0xed) || byte >= 0xf0 ? 2 : 1;
}

/// Whether the bracket after `before` is a part of a name, as in "operator<<" and "operator->".
bool names_operator(std::string_view before) {
  while (before.ends_with('<') || before.ends_with('>') || before.ends_with('-') ||
         before.ends_with('='))
    before.remove_suffix(1);
  return before.ends_with("operator");
}

/// 1 for an opening bracket, -1 for a closing one, and 0 for any other byte.
int nesting_step(std::string_view name, std::size_t at) {
  const char c = name[at];
  const std::string_view before = name.substr(0, at);
  if (c == '(' || c == '[') return 1;
  if (c == ')' || c == ']') return -1;
  if ((c != '<' && c != '>') || names_operator(before)) return 0;
  if (c == '<') return 1;
  return before.ends_with('-') ? 0 : -1;
}

/// Other brackets hold a part of the name: Go's receiver in "pkg.(*Reader).Next", Rust's type in
/// "<T as U>::f" and "m::<impl T>::f", and remarks such as "(inlined)".
bool opens_arguments(std::string_view name, std::size_t at) {
  const std::string_view before = name.substr(0, at);
  if (before.ends_with("::")) return name[at] == '<' && !name.substr(at).starts_with("<impl ");
  if (before.substr(0, before.find_last_not_of(" <&*") + 1).ends_with("operator")) return true;
  return !before.empty() && std::string_view{" .<(&*"}.find(before.back()) == name.npos;
}

/// With "…" for what lies within more than `kept` pairs of brackets around arguments.
std::string collapsed(std::string_view name, int kept) {
  std::string out;
  int depth = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const int step = nesting_step(name, at);
    if (depth > 0 && step < 0) --depth;
    if (depth <= kept) {
      out += name[at];
    } else if (!out.ends_with("…")) {
      out += "…";
    }
    if (step > 0 && (depth > 0 || opens_arguments(name, at))) ++depth;
  }
  return out;
}

// Each of these takes the first part of its kind out of the name. False if there is none.

bool drop_arguments(std::string& name) {
  for (const std::string_view mark : {"::<…>", "<…>", "[…]"}) {
    if (const std::size_t at = name.find(mark); at != name.npos) {
      name.erase(at, mark.size());
      return true;
    }
  }
  return false;
}

/// Of a Go package, or of the script that generated code came from.
bool drop_directories(std::string& name) {
  const std::size_t first = name.find('/');
  if (first == name.npos || names_operator(std::string_view{name}.substr(0, first))) return false;
  constexpr const char* borders = " ()<>[],*";
  const std::size_t start = name.find_last_of(borders, first) + 1;
  const std::size_t last = name.rfind('/', name.find_first_of(borders, first));
  name.replace(start, last + 1 - start, "…");
  return true;
}

/// "<alloc::vec::Vec as Drop>::drop" says as much without the modules.
bool drop_scope_in_brackets(std::string& name) {
  int depth = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    depth += nesting_step(name, at);
    if (depth <= 0 || name.compare(at, 2, "::") != 0) continue;
    const std::size_t start = name.find_last_of(" <>()[]&*,:", at - 1) + 1;
    if (start == at) continue;
    name.erase(start, at + 2 - start);
    return true;
  }
  return false;
}

/// A namespace, a class, or the package before a Go receiver.
bool drop_outer_scope(std::string& name) {
  int depth = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const bool is_scope = name.compare(at, 2, "::") == 0;
    if (depth <= 0 && (is_scope || name.compare(at, 2, ".(") == 0)) {
      name.replace(0, at + (is_scope ? 2 : 1), "…");
      return true;
    }
    depth += nesting_step(name, at);
  }
  return false;
}

}  // namespace

std::size_t columns_of(std::string_view text) {
  std::size_t columns = 0;
  for (const char byte : text) columns += columns_from(byte);
  return columns;
}

std::string cut_to_fit(std::string_view text, std::size_t width) {
  std::size_t rest = columns_of(text);
  if (rest <= width) return std::string{text};
  // The end says more: a function after its namespaces, a line after its file.
  std::string out;
  const auto take_character = [&] {
    const std::string_view character =
        text.substr(0, std::max<std::size_t>(character_length(text), 1));
    text.remove_prefix(character.size());
    rest -= columns_of(character);
    return character;
  };
  while (columns_of(out) + columns_from(text.front()) <= width / 3) out += take_character();
  out += "…";
  for (const std::size_t used = columns_of(out); !text.empty() && used + rest > width;)
    take_character();
  return out += text;
}

std::string symbol_to_fit(std::string_view name, std::size_t width) {
  if (columns_of(name) <= width) return std::string{name};
  // Code that is one of several functions must not seem to be the last of them.
  constexpr std::string_view separator = profile::or_separator;
  if (const std::size_t at = name.find(separator);
      at != name.npos && width > 2 * separator.size()) {
    const std::string first = symbol_to_fit(name.substr(0, at), (width - separator.size()) / 2);
    const std::size_t rest = width - separator.size() - columns_of(first);
    return first + std::string{separator} + symbol_to_fit(name.substr(at + separator.size()), rest);
  }
  std::string shorter{name};
  for (int kept = 2; kept >= 0 && columns_of(shorter) > width; --kept)
    shorter = collapsed(name, kept);
  shorter = cut_to_fit(shorter, std::max<std::size_t>(width, 1000));  // The rest is quadratic.
  for (const auto drop :
       {drop_directories, drop_arguments, drop_scope_in_brackets, drop_outer_scope}) {
    while (columns_of(shorter) > width && drop(shorter)) continue;
  }
  return cut_to_fit(shorter, width);
}

}  // namespace perftally::tool
