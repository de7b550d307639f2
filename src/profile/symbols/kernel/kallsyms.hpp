// The code symbols of a kernel and its modules, from text in the form of /proc/kallsyms.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "profile/symbols/symbol_table.hpp"

namespace perftally::profile {

class Kallsyms {
 public:
  /// `landmark` names the symbol by which the recording gives the kernel's place.
  Kallsyms(const std::string& path, std::string_view landmark);

  /// As when kernel.kptr_restrict has made every address 0.
  [[nodiscard]] bool empty() const { return table_.empty(); }
  [[nodiscard]] std::optional<std::uint64_t> landmark() const { return landmark_; }
  [[nodiscard]] const Symbol* find(std::uint64_t address) const { return table_.find(address); }
  /// Such as "[ext4]" or "[bpf]"; empty for the kernel proper.
  [[nodiscard]] const std::string& module_of(const Symbol& symbol) const {
    return modules_[symbol.owner];
  }

 private:
  std::optional<Symbol> parse(std::string_view line, std::string_view landmark);
  const char* keep(std::string_view name);

  std::deque<std::string> name_blocks_;
  std::vector<std::string> modules_{""};
  std::optional<std::uint64_t> landmark_;
  SymbolTable table_;
};

}  // namespace perftally::profile
