// A sorted table of code symbols, which finds the symbol that contains an address.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace perftally::profile {

struct Symbol {
  enum class Binding : std::uint8_t { weak, local, global };

  std::uint64_t start = 0;
  std::uint64_t end = 0;  ///< For a symbol without a size, an upper bound.
  const char* name = nullptr;
  Binding binding = Binding::global;
  bool sized = true;            ///< If false, the symbol ends where the next one begins.
  bool is_ifunc = false;        ///< This is an ifunc's resolver, which picks the real function.
  std::uint16_t owner = 0;      ///< Not used by the table. Kallsyms stores a module index here.
  std::uint32_t enclosing = 0;  ///< Set by the table: own index minus the enclosing symbol's.
};

class SymbolTable {
 public:
  SymbolTable() = default;
  /// Where several symbols have the same address, keeps the one that perf would.
  explicit SymbolTable(std::vector<Symbol> symbols);

  [[nodiscard]] const Symbol* find(std::uint64_t address) const;
  /// The next address at which find() may return a different symbol.
  [[nodiscard]] std::uint64_t next_boundary(std::uint64_t address) const;
  /// All the sized symbols that begin at `start`. Empty if only one symbol begins there.
  [[nodiscard]] std::span<const Symbol> names_at(std::uint64_t start) const;
  /// The kept symbols: one for each start address.
  [[nodiscard]] std::span<const Symbol> all() const { return symbols_; }
  [[nodiscard]] bool empty() const { return symbols_.empty(); }

 private:
  std::vector<Symbol> symbols_;
  std::vector<Symbol> sharing_;  ///< The symbols that share a start address, for names_at().
};

}  // namespace perftally::profile
