// Finds identical functions that were folded into one copy by a linker's --icf, GCC's -fipa-icf or
// LLVM's mergefunc. In a symbol table these look like aliases, which are merely several names for
// one function in the source code.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "profile/symbols/dwarf/debug_info.hpp"
#include "profile/symbols/elf/x86_scan.hpp"
#include "profile/symbols/symbol_table.hpp"

namespace perftally::profile {

/// All addresses are link-time addresses, and all names are mangled.
class FoldedFunctions {
 public:
  /// The arguments must outlive this object. `debug_info` is called only if symbols are ambiguous.
  FoldedFunctions(const ElfFile& file, const SymbolTable& symbols,
                  std::function<DebugInfo&()> debug_info);

  /// One symbol for each source function that starts at `address`; empty if only one does. A symbol
  /// that could be either an alias or a folded function is treated as folded.
  std::vector<std::string_view> functions_at(std::uint64_t address);
  /// A compiler may reduce a folded function to a "forwarder": a single jump to the surviving copy.
  /// Returns the names of each forwarder and its target, where either of the two is at `address`.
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
  bool folds_globals_ = false;  ///< The file's linker or compiler can fold global functions.
  /// Each (forwarder, target) pair, stored under the addresses of both.
  std::optional<std::multimap<std::uint64_t, std::pair<const Symbol*, const Symbol*>>> forwarders_;
  std::optional<std::unordered_map<std::uint64_t, x86::References>> references_;
};

/// A key that is equal for all symbols of one source function: a constructor's variants, the
/// compiler's clones and parts, and symbol versions.
std::string source_function(std::string_view symbol);

}  // namespace perftally::profile
