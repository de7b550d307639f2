#include "profile/symbols/kernel/kallsyms.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "profile/symbols/elf/file_access.hpp"
#include "profile/symbols/range_map.hpp"

namespace perftally::profile {

std::vector<LoadedModule> loaded_modules(const os::FileTree& machine) {
  std::vector<LoadedModule> modules;
  const std::string list = machine.read("/proc/modules").value_or("");
  for (const std::string_view line : split(list, '\n')) {
    const auto words = split(line, ' ');  // NAME SIZE USERS USED_BY STATE ADDRESS
    if (words.size() <= 5) continue;
    modules.push_back({std::string{words[0]}, parse_unsigned(words[1]).value_or(0),
                       parse_unsigned(words[5]).value_or(0)});
  }
  return modules;
}

KallsymsLine KallsymsLine::parse(std::string_view line) {
  const std::size_t space = line.find(' ');
  if (space == std::string_view::npos || line.size() < space + 4) return {};
  const std::string_view names = line.substr(space + 3);
  const std::size_t tab = std::min(names.find('\t'), names.size());
  return {parse_unsigned(line.substr(0, space), 16).value_or(0), line[space + 1],
          trim(names.substr(0, tab)), trim(names.substr(tab))};
}

Kallsyms::Kallsyms(const std::string& path, std::string_view anchor) {
  std::vector<Symbol> symbols;
  symbols.reserve(std::size_t{1} << 18);  // Untouched pages cost nothing, but regrowing does.
  read_lines(open_regular(path), [&](std::string_view line, std::uint64_t /*end*/) {
    if (const auto symbol = parse(line, anchor)) symbols.push_back(*symbol);
  });
  table_ = SymbolTable{std::move(symbols)};
}

std::optional<Symbol> Kallsyms::parse(std::string_view line, std::string_view anchor) {
  const auto [address, type, name, module] = KallsymsLine::parse(line);
  if (address == 0 || name.starts_with('$')) return {};
  if (name == anchor && module.empty()) anchor_ = address;
  if (type != 't' && type != 'T' && type != 'w' && type != 'W') return {};

  auto owner = std::find(modules_.rbegin(), modules_.rend(), module);
  if (owner == modules_.rend()) {
    if (modules_.size() > UINT16_MAX) return {};
    modules_.emplace_back(module);
    owner = modules_.rbegin();
  }
  // kallsyms has no sizes. This limit keeps a module's last function from covering all later code.
  constexpr std::uint64_t longest_function = std::uint64_t{256} << 10;
  auto* const kept_name = static_cast<char*>(names_.allocate(name.size() + 1, 1));
  kept_name[name.copy(kept_name, name.size())] = '\0';
  using Binding = Symbol::Binding;
  return Symbol{.start = address,
                .end = end_of(address, longest_function),
                .name = kept_name,
                .binding = type == 'T'   ? Binding::global
                           : type == 't' ? Binding::local
                                         : Binding::weak,
                .sized = false,
                .owner = static_cast<std::uint16_t>(modules_.rend() - owner - 1)};
}

}  // namespace perftally::profile
