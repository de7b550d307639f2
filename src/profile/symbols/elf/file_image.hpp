// The Image of an ELF file: a program, a shared library or the vDSO.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "profile/symbols/elf/folding.hpp"
#include "profile/symbols/elf/go_table.hpp"
#include "profile/symbols/recorded_files.hpp"
#include "profile/symbols/unwinding/frame_rules.hpp"

namespace perftally::profile {

struct Definition {
  std::string_view name;  ///< Mangled.
  std::uint64_t position = 0;
  bool is_ifunc = false;  ///< See Symbol::is_ifunc.
};

class FileImage final : public Image {
 public:
  /// `build_id` comes from the mapping's record, and may be empty. `files` must outlive the image.
  FileImage(RecordedFiles& files, const std::string& path, std::string build_id = {});

  /// Opens the file now and not on first use, so that the file may then be deleted. Give `location`
  /// if the image's own path does not lead to the file, as for a file in a sandbox.
  void open(ElfFile::Access access = ElfFile::Access::mapped, const std::string& location = {});

  std::optional<SymbolMatch> symbol(std::uint64_t position) override;
  std::uint64_t next_boundary(std::uint64_t position) override;
  std::vector<SourceFrame> source(std::uint64_t position, bool inlines) override;
  const FrameRule* frame_rule(std::uint64_t position) override;
  std::string_view code(std::uint64_t position, std::uint64_t size) override;
  [[nodiscard]] std::optional<Error> read_error() const override;

  /// The start of every function, once for each of its names.
  std::vector<Definition> definitions();
  /// The names of the function at `position` and of all functions folded with it. Empty if the
  /// function was not folded.
  std::vector<std::string_view> folded_at(std::uint64_t position);
  /// The positions of instructions that run only when an inlined copy of the functions at `entries`
  /// runs. `is_wanted` selects more functions by name, such as those that exist only inlined.
  std::vector<std::uint64_t> inlined_copies(std::span<const std::uint64_t> entries,
                                            const SymbolFilter& is_wanted);

 private:
  bool load();
  std::optional<std::uint64_t> address_of(std::uint64_t position);
  std::vector<Symbol> read_symbols();
  bool add_mini_debug_symbols(std::vector<Symbol>& symbols);
  std::string all_names_of(const Symbol& symbol);
  std::string remembered_names_of(const Symbol& symbol);
  std::string_view name_of(const Symbol& symbol);
  std::vector<std::uint64_t> calls_from_inlined_heads(std::span<const std::uint64_t> addresses);
  DebugInfo& debug_info();
  [[nodiscard]] const ElfFile& with_dwarf() const { return debug_file_ ? *debug_file_ : *file_; }

  RecordedFiles& files_;
  std::string build_id_;
  bool opened_ = false;
  bool loaded_ = false;
  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<ElfFile> debug_file_;
  std::unique_ptr<ElfFile> mini_debug_file_;
  std::optional<GoTable> go_table_;
  std::optional<Error> symbols_error_;
  std::deque<std::string> plt_names_;
  SymbolTable symbols_;
  std::optional<FoldedFunctions> folding_;
  std::unordered_map<std::uint64_t, std::string> shared_names_;  ///< By address. See name_of().
  std::optional<DebugInfo> debug_info_;
  std::optional<FrameRules> rules_;
};

}  // namespace perftally::profile
