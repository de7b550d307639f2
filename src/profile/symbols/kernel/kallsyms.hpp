// Reads the kernel's code symbols from /proc/kallsyms or a copy of it, and its list of modules.
#pragma once

#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/files/file_tree.hpp"
#include "profile/symbols/symbol_table.hpp"

namespace perftally::profile {

struct LoadedModule {
  std::string name;
  std::uint64_t size = 0;
  std::uint64_t address = 0;  ///< 0 if the kernel hides it.
};

/// The contents of /proc/modules.
std::vector<LoadedModule> loaded_modules(const os::FileTree& machine);

/// "ADDRESS TYPE NAME", followed by a tab and "[MODULE]" for a module's symbol.
struct KallsymsLine {
  std::uint64_t address = 0;  ///< 0 if the kernel hides it, or if the line is malformed.
  char type = 0;
  std::string_view name;
  std::string_view module;

  static KallsymsLine parse(std::string_view line);
};

class Kallsyms {
 public:
  /// `anchor` is the symbol whose address the recording stores, usually _text.
  Kallsyms(const std::string& path, std::string_view anchor);

  /// True if there are no symbols, as when kernel.kptr_restrict has made every address 0.
  [[nodiscard]] bool empty() const { return table_.empty(); }
  [[nodiscard]] std::optional<std::uint64_t> anchor() const { return anchor_; }
  [[nodiscard]] const Symbol* find(std::uint64_t address) const { return table_.find(address); }
  /// The symbol's kernel module, such as "[ext4]" or "[bpf]". Empty for the kernel proper.
  [[nodiscard]] const std::string& module_of(const Symbol& symbol) const {
    return modules_[symbol.owner];
  }

 private:
  std::optional<Symbol> parse(std::string_view line, std::string_view anchor);

  std::pmr::monotonic_buffer_resource names_;
  std::vector<std::string> modules_{""};
  std::optional<std::uint64_t> anchor_;
  SymbolTable table_;
};

}  // namespace perftally::profile
