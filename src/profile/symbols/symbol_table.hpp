// Finds the symbol that holds an address.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace perftally::profile {

struct Symbol {
  enum class Binding : std::uint8_t { weak, local, global };

  std::uint64_t start = 0;
  std::uint64_t end = 0;  ///< Without a size: the most that it may reach.
  const char* name = nullptr;
  Binding binding = Binding::global;
  bool sized = true;            ///< If not, it ends where the next begins.
  bool is_ifunc = false;        ///< An ifunc: this is the code that chooses the real function.
  std::uint16_t owner = 0;      ///< For whoever fills the table.
  std::uint32_t enclosing = 0;  ///< The table's own: how far back the symbol around this one is.
};

class SymbolTable {
 public:
  SymbolTable() = default;
  /// Of several names for one address it keeps the one that perf would.
  explicit SymbolTable(std::vector<Symbol> symbols);

  [[nodiscard]] const Symbol* find(std::uint64_t address) const;
  /// The next address at which find() may give something else.
  [[nodiscard]] std::uint64_t next_boundary(std::uint64_t address) const;
  /// All symbols with a size that start there, if there are several.
  [[nodiscard]] std::span<const Symbol> names_at(std::uint64_t start) const;
  /// One for each start.
  [[nodiscard]] std::span<const Symbol> all() const { return symbols_; }
  [[nodiscard]] bool empty() const { return symbols_.empty(); }

 private:
  std::vector<Symbol> symbols_;
  std::vector<Symbol> sharing_;  ///< For names_at().
};

}  // namespace perftally::profile
