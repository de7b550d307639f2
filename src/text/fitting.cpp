#include "text/fitting.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "text/tables/table.hpp"

namespace perftally {
namespace {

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

/// Whether the bracket at `at` opens parameters or template arguments. Other brackets are part of
/// the name: Go's receiver in "pkg.(*Reader).Next", Rust's type in "<T as U>::f" and "m::<impl
/// T>::f", and remarks such as "(inlined)".
bool opens_arguments(std::string_view name, std::size_t at) {
  const std::string_view before = name.substr(0, at);
  if (before.ends_with("::")) return name[at] == '<' && !name.substr(at).starts_with("<impl ");
  if (before.substr(0, before.find_last_not_of(" <&*") + 1).ends_with("operator")) return true;
  return !before.empty() && std::string_view{" .<(&*"}.find(before.back()) == name.npos;
}

/// Replaces arguments that are nested more than `kept` brackets deep with "…".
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

// Each drop_ function removes the first such part from the name, and returns false if it has none.

bool drop_arguments(std::string& name) {
  for (const std::string_view mark : {"::<…>", "<…>", "[…]"}) {
    if (const std::size_t at = name.find(mark); at != name.npos) {
      name.erase(at, mark.size());
      return true;
    }
  }
  return false;
}

/// Drops the directories of a Go package, or of the script that generated code came from.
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

/// Drops a namespace, a class, or the package before a Go receiver.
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

std::string cut_to_fit(std::string_view text, std::size_t width) {
  std::size_t rest = display_width(text);
  if (rest <= width) return std::string{text};
  // Keep more of the end, which has the function's own name or the line number.
  std::string out;
  const auto take_character = [&] {
    const std::string_view character =
        text.substr(0, std::max<std::size_t>(character_length(text), 1));
    text.remove_prefix(character.size());
    rest -= display_width(character);
    return character;
  };
  while (display_width(out) + display_width(text.substr(0, 1)) <= width / 3)
    out += take_character();
  out += "…";
  for (const std::size_t used = display_width(out); !text.empty() && used + rest > width;)
    take_character();
  return out += text;
}

std::string symbol_to_fit(std::string_view name, std::size_t width) {
  if (display_width(name) <= width) return std::string{name};
  // Shorten each candidate separately, or only the last one would be left.
  constexpr std::string_view separator = or_separator;
  if (const std::size_t at = name.find(separator);
      at != name.npos && width > 2 * separator.size()) {
    const std::string first = symbol_to_fit(name.substr(0, at), (width - separator.size()) / 2);
    const std::size_t rest = width - separator.size() - display_width(first);
    return first + std::string{separator} + symbol_to_fit(name.substr(at + separator.size()), rest);
  }
  std::string shorter{name};
  for (int kept = 2; kept >= 0 && display_width(shorter) > width; --kept)
    shorter = collapsed(name, kept);
  // The steps below take quadratic time.
  shorter = cut_to_fit(shorter, std::max<std::size_t>(width, 1000));
  for (const auto drop :
       {drop_directories, drop_arguments, drop_scope_in_brackets, drop_outer_scope}) {
    while (display_width(shorter) > width && drop(shorter)) continue;
  }
  return cut_to_fit(shorter, width);
}

}  // namespace perftally
