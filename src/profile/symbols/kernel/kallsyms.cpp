#include "profile/symbols/kernel/kallsyms.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "profile/symbols/elf/file_search.hpp"
#include "profile/symbols/range_map.hpp"

namespace perftally::profile {

Kallsyms::Kallsyms(const std::string& path, std::string_view landmark) {
  std::vector<Symbol> symbols;
  symbols.reserve(std::size_t{1} << 18);  // What stays untouched costs nothing, unlike a copy.
  read_lines(open_regular(path), [&](std::string_view line, std::uint64_t /*end*/) {
    if (const auto symbol = parse(line, landmark)) symbols.push_back(*symbol);
  });
  table_ = SymbolTable{std::move(symbols)};
}

/// "ADDRESS TYPE NAME", and for a module's symbol a tab and "[MODULE]".
std::optional<Symbol> Kallsyms::parse(std::string_view line, std::string_view landmark) {
  const std::size_t space = line.find(' ');
  if (space == std::string_view::npos || line.size() < space + 4) return {};
  const std::uint64_t address = parse_unsigned(line.substr(0, space), 16).value_or(0);
  const char type = line[space + 1];
  line.remove_prefix(space + 3);
  const std::size_t tab = std::min(line.find('\t'), line.size());
  const std::string_view name = trim(line.substr(0, tab));
  const std::string_view module = trim(line.substr(tab));
  if (address == 0 || name.starts_with('$')) return {};
  if (name == landmark && module.empty()) landmark_ = address;
  if (type != 't' && type != 'T' && type != 'w' && type != 'W') return {};

  auto owner = std::find(modules_.rbegin(), modules_.rend(), module);
  if (owner == modules_.rend()) {
    if (modules_.size() > UINT16_MAX) return {};
    modules_.emplace_back(module);
    owner = modules_.rbegin();
  }
  // There are no sizes. This keeps the last function of a module from claiming all that follows.
  constexpr std::uint64_t longest_function = std::uint64_t{256} << 10;
  using Binding = Symbol::Binding;
  return Symbol{.start = address,
                .end = end_of(address, longest_function),
                .name = keep(name),
                .binding = type == 'T'   ? Binding::global
                           : type == 't' ? Binding::local
                                         : Binding::weak,
                .sized = false,
                .owner = static_cast<std::uint16_t>(modules_.rend() - owner - 1)};
}

const char* Kallsyms::keep(std::string_view name) {
  if (name_blocks_.empty() ||
      name_blocks_.back().size() + name.size() >= name_blocks_.back().capacity())
    name_blocks_.emplace_back().reserve(name.size() + (std::size_t{1} << 16));
  std::string& block = name_blocks_.back();
  const char* kept = block.data() + block.size();
  block.append(name).push_back('\0');
  return kept;
}

}  // namespace perftally::profile
