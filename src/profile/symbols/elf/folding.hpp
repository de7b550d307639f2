// Finds functions that share their code because it was identical: a linker's --icf, GCC's
// -fipa-icf and LLVM's mergefunc keep one copy. In a symbol table they look like aliases, which are
// several names for one function of the source.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "profile/symbols/dwarf/debug_info.hpp"
#include "profile/symbols/elf/x86_scan.hpp"
#include "profile/symbols/symbol_table.hpp"

namespace perftally::profile {

/// Addresses are link-time ones, and names are mangled.
class FoldedFunctions {
 public:
  /// The arguments must outlive it. `debug_info` is called only where the symbols leave a doubt.
  FoldedFunctions(const ElfFile& file, const SymbolTable& symbols,
                  std::function<DebugInfo&()> debug_info);

  /// One symbol for each function of the source that starts at the address. Empty unless there are
  /// several. Where nothing tells an alias from a folded function, it is taken for folded.
  std::vector<std::string_view> functions_at(std::uint64_t address);
  /// A compiler keeps a folded function that others may refer to as a jump to its twin, and calls
  /// the twin in its place. This gives both of each such pair that has one at the address.
  std::vector<std::string_view> forwarding_pairs(std::uint64_t address);

 private:
  [[nodiscard]] std::vector<const Symbol*> candidates(std::span<const Symbol> names) const;
  [[nodiscard]] std::optional<std::uint64_t> jump_target(const Symbol& function) const;
  void find_forwarders();
  const x86::References& references(const Symbol& function);
  bool was_folded_into(const Symbol& forwarder, const Symbol& target);

  const ElfFile& file_;
  const SymbolTable& symbols_;
  std::function<DebugInfo&()> debug_info_;
  bool folds_globals_ = false;  ///< A tool that made the file can give two globals one address.
  /// Functions that are only a jump, under their own address and that of their target.
  std::optional<std::multimap<std::uint64_t, std::pair<const Symbol*, const Symbol*>>> forwarders_;
  std::optional<std::unordered_map<std::uint64_t, x86::References>> references_;  ///< To both.
};

/// Equal for all symbols of one function of the source: a constructor's variants, the compiler's
/// copies and pieces, and versions.
std::string source_function(std::string_view symbol);

}  // namespace perftally::profile
