// Looks up source lines and inlined functions in a file's DWARF debug information.
#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "profile/symbols/dwarf/split_dwarf.hpp"
#include "profile/symbols/image.hpp"

namespace perftally::profile {

/// Compilation units are parsed on demand. All addresses are link-time addresses.
class DebugInfo {
 public:
  /// `file` must outlive this object. It is the module recorded as `program`, or its debug file.
  DebugInfo(const ElfFile& file, const std::string& root, const std::string& program);

  /// Null if the file has no DWARF.
  [[nodiscard]] Dwarf* handle() const { return reader_ ? reader_->handle() : nullptr; }
  /// The first error met in reading the DWARF. Parts that no lookup needed are not checked.
  [[nodiscard]] const std::optional<Error>& read_error() const { return read_error_; }

  /// The source frames at an address. See Image::source.
  std::vector<SourceFrame> frames(std::uint64_t address, bool inlines);
  bool has_function_at(std::uint64_t address);
  bool is_assembly_at(std::uint64_t address);

  // The next two functions are slow, since they read all compilation units.

  /// Whether the source code has a body for this symbol. An alias has none.
  bool defines(std::string_view symbol);
  /// The start addresses of all code inlined from the functions at `entries`, or from functions
  /// whose symbol `is_wanted` accepts. Copies inside those same functions are left out.
  std::vector<std::uint64_t> inlined_copies(std::span<const std::uint64_t> entries,
                                            const SymbolFilter& is_wanted);

 private:
  /// One address range of a DWARF entry.
  struct Span {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    Dwarf_Die entry{};
  };
  struct Unit {
    Dwarf_Die with_lines{};
    Dwarf_Die with_functions{};  ///< Differs from `with_lines` only with -gsplit-dwarf.
    SplitUnit split;
    std::uint64_t split_base = 0;  ///< The base address of the ranges in `split`.
    std::string_view directory;
    std::optional<std::vector<Span>> functions;
  };

  static void add_spans(Dwarf_Die& entry, std::uint64_t split_base, std::vector<Span>& spans);
  static Span* find(std::vector<Span>& spans, std::uint64_t address);
  static Span* function_in(Unit& unit, std::uint64_t address);
  static bool add_inlined_calls(const Unit& unit, Dwarf_Die& scope, std::uint64_t address,
                                std::vector<Dwarf_Die>& calls, int depth);
  void open_supplement(const ElfFile& file, const std::string& root);
  void note_read_error(std::string_view what, const Error& why);
  void index_units();
  Unit& unit_of(Dwarf_Die& entry);
  Unit* unit_at(std::uint64_t address);
  SourceFrame line_at(Unit& unit, std::uint64_t address);
  SourceFrame call_site(Unit& unit, Dwarf_Die& inlined);
  std::string_view full_path(const Unit& unit, const char* file);

  std::string program_;
  DwarfSections sections_;
  std::unique_ptr<ElfFile> supplement_file_;
  std::optional<DwarfReader> supplement_;
  std::optional<DwarfReader> reader_;
  SplitDwarf split_;
  std::optional<Error> read_error_;
  bool indexed_ = false;
  std::vector<Span> unit_spans_;
  std::unordered_map<const Dwarf_CU*, Unit> units_;
  std::unordered_map<const char*, std::string> paths_;
  std::optional<std::unordered_set<std::string_view>> defined_;
};

}  // namespace perftally::profile
