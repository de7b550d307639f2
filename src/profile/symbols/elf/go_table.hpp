// Reads Go's pclntab, the table of function names and lines that Go's runtime uses for tracebacks.
// Stripping cannot remove the table. Its layout is in runtime/symtab.go and runtime/runtime2.go.
#pragma once

#include <optional>
#include <vector>

#include "profile/symbols/elf/elf_file.hpp"
#include "profile/symbols/image.hpp"
#include "profile/symbols/symbol_table.hpp"

namespace perftally::profile {

/// All addresses are link-time addresses.
class GoTable {
 public:
  static bool is_go(const ElfFile& file);
  /// Empty if the file has no table in a known layout. `file` must outlive the table.
  static std::optional<GoTable> find(const ElfFile& file);

  void add_symbols(std::vector<Symbol>& symbols) const;
  /// The source frames at an address. See Image::source.
  [[nodiscard]] std::vector<SourceFrame> frames(std::uint64_t address, bool inlines) const;

 private:
  /// Each layout is named for the Go release that introduced it. The value is its magic number.
  enum class Layout : std::uint32_t {
    go_1_2 = 0xfffffffb,
    go_1_16 = 0xfffffffa,
    go_1_18 = 0xfffffff0,
    go_1_20 = 0xfffffff1,
  };
  /// The runtime's _func. All but `entry` are offsets into other parts of the table.
  struct Function {
    std::uint64_t entry = 0;
    std::uint32_t name = 0;
    std::uint32_t files = 0;
    std::uint32_t lines = 0;
    std::uint32_t unit = 0;
    std::uint32_t inline_indexes = 0;
    std::optional<std::uint32_t> inline_tree;
  };

  explicit GoTable(const ElfFile& file) : file_(&file) {}

  bool read_header(std::uint64_t address);
  void read_module_data(std::uint64_t header);
  [[nodiscard]] bool has_offsets() const { return layout_ <= Layout::go_1_20; }
  [[nodiscard]] perfdata::FieldReader at(std::string_view part, std::uint64_t offset) const;
  std::uint64_t word(perfdata::FieldReader& fields) const {
    return fields.word(file_->word_size());
  }
  [[nodiscard]] perfdata::FieldReader index_row(std::uint64_t number) const;
  [[nodiscard]] std::uint64_t entry_of(std::uint64_t number) const;
  [[nodiscard]] Function function(std::uint64_t number) const;
  [[nodiscard]] std::optional<std::uint32_t> value_at(std::uint32_t table,
                                                      std::uint64_t offset) const;
  [[nodiscard]] SourceFrame line_at(const Function& function, std::uint64_t offset) const;

  const ElfFile* file_;
  Layout layout_ = Layout::go_1_20;
  unsigned instruction_size_ = 1;
  std::uint64_t count_ = 0;
  std::uint64_t text_ = 0;  ///< The base address of function entries, since Go 1.18.
  std::string_view index_;  ///< For each function, its entry and its offset in `functions_`.
  std::string_view functions_;
  std::string_view names_;
  std::string_view units_;  ///< For each source file of each unit, its offset in `files_`.
  std::string_view files_;
  std::string_view values_;
  std::string_view function_data_;  ///< Holds the trees of inlined calls. Empty if not found.
};

}  // namespace perftally::profile
