#include "profile/symbols/demangle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <vector>

#include "base/text.hpp"
#include "text/fitting.hpp"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace perftally::profile {
namespace {

std::optional<std::string> taken(char* text) {
  if (text == nullptr) return {};
  std::string name = text;
  std::free(text);
  return name;
}

std::optional<std::string> cpp_name(std::string_view mangled, int options) {
  // Real templates exceed the demangler's own limit of 1,024 bytes. Our limit still bounds its
  // stack use. The function's name comes first, so cutting off parameters does no harm.
  constexpr std::size_t longest = 4096;
  return taken(cplus_demangle_v3(std::string{mangled.substr(0, longest)}.c_str(),
                                 options | DMGL_NO_RECURSE_LIMIT));
}

/// Go writes "gopkg.in/yaml.v3" as "gopkg.in/yaml%2ev3", so that the first dot ends the package.
std::string without_go_escapes(std::string_view symbol) {
  // Names of JIT code can contain URLs, whose escapes must stay.
  if (symbol.substr(0, symbol.find('%')).find_first_of(": ") != std::string_view::npos)
    return std::string{symbol};
  std::string name;
  for (std::size_t at = 0; at < symbol.size(); ++at) {
    const bool is_escape = symbol[at] == '%' && at + 3 < symbol.size();
    const auto byte = is_escape ? parse_unsigned(symbol.substr(at + 1, 2), 16) : std::nullopt;
    name += byte ? static_cast<char>(*byte) : symbol[at];
    if (byte) at += 2;
  }
  return name;
}

std::string demangled(std::string_view symbol, int cpp_options) {
  if (!is_mangled(symbol)) return without_go_escapes(symbol);
  const std::string_view mangled = symbol.substr(0, symbol.find('@'));
  // Rust first, since its legacy form is valid C++ too.
  auto name = taken(rust_demangle(std::string{mangled}.c_str(), DMGL_NO_OPTS));
  // A dot starts the compiler's suffix for a clone, such as ".constprop.0".
  if (!name) name = cpp_name(mangled.substr(0, mangled.find('.')), cpp_options);
  if (!name) return std::string{symbol};
  return symbol.ends_with("@plt") ? *name + "@plt" : *name;
}

}  // namespace

bool is_mangled(std::string_view symbol) {
  return symbol.starts_with("_Z") || symbol.starts_with("_RN") || symbol.starts_with("_RI");
}

std::string demangle(std::string_view symbol) { return demangled(symbol, DMGL_NO_OPTS); }

std::string demangle_with_parameters(std::string_view symbol) {
  return demangled(symbol, DMGL_PARAMS | DMGL_RET_DROP);
}

std::string any_of_names(std::span<const std::string> names) {
  std::vector sorted(names.begin(), names.end());
  std::ranges::sort(sorted);
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  constexpr std::size_t most = 3;
  if (const std::size_t count = sorted.size(); count > most) {
    sorted.resize(most);
    sorted.back() = fmt::format("{} others", count - (most - 1));
  }
  return join(sorted, or_separator);
}

}  // namespace perftally::profile
