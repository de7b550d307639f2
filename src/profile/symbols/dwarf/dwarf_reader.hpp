// Passes DWARF sections to libdw from memory. If Debian 12's libdw reads a file itself, it skips
// zstd-compressed sections, ignores .dwp files, and opens any path that the file names.
#pragma once

#include <map>
#include <string>

#include "profile/symbols/elf/elf_file.hpp"

namespace perftally::profile {

/// The uncompressed contents of sections, by names such as ".debug_info".
using DwarfSections = std::map<std::string, std::string_view>;

/// Reads the sections needed for lines, inlined calls and unwinding. They are valid as long as
/// `file` lives. `suffix` is ".dwo" for a split file, and is not included in the keys.
Result<DwarfSections> dwarf_sections(const ElfFile& file, std::string_view suffix = "");

class DwarfReader {
 public:
  /// `origin` supplies the machine and byte order. It and the sections must outlive the reader.
  DwarfReader(const ElfFile& origin, const DwarfSections& sections);
  DwarfReader(const DwarfReader&) = delete;
  DwarfReader& operator=(const DwarfReader&) = delete;
  ~DwarfReader();

  /// Null if libdw refused the sections.
  [[nodiscard]] Dwarf* handle() const { return dwarf_; }

 private:
  std::size_t add_section(std::size_t name, std::uint32_t type, std::string_view contents);

  std::string names_;
  Elf* elf_;  ///< An in-memory ELF file that points at the caller's sections, without copying.
  Dwarf* dwarf_ = nullptr;
};

/// The entry that an attribute refers to.
std::optional<Dwarf_Die> entry_of(Dwarf_Die& entry, unsigned attribute);
/// A string attribute, or "". Follows DW_AT_abstract_origin and DW_AT_specification to find it.
std::string_view text_of(Dwarf_Die& entry, unsigned attribute);
std::optional<Dwarf_Word> number_of(Dwarf_Die& entry, unsigned attribute);
bool has_attribute(Dwarf_Die& entry, unsigned attribute);

template <class Visit>
void for_each_unit(Dwarf* dwarf, Visit visit) {
  Dwarf_Die entry;
  for (Dwarf_CU* unit = nullptr;
       elfutils().dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
    if (entry.addr != nullptr) visit(entry);
  }
}

}  // namespace perftally::profile
