// Hands DWARF sections to libdw. Left to read a file by itself, the libdw of Debian 12 skips
// sections that zstd compressed, knows no .dwp files, and opens whatever path a file names.
#pragma once

#include <map>
#include <string>

#include "profile/symbols/elf/elf_file.hpp"

namespace perftally::profile {

/// Uncompressed contents, by names such as ".debug_info".
using DwarfSections = std::map<std::string, std::string_view>;

/// Those that lines, inlined calls and unwinding need. `suffix` is ".dwo" in a split file, and is
/// not part of the keys. They live as long as `file`.
Result<DwarfSections> dwarf_sections(const ElfFile& file, std::string_view suffix = "");

class DwarfReader {
 public:
  /// `origin` gives the machine and the byte order. It and the contents must outlive the reader.
  DwarfReader(const ElfFile& origin, const DwarfSections& sections);
  DwarfReader(const DwarfReader&) = delete;
  DwarfReader& operator=(const DwarfReader&) = delete;
  ~DwarfReader();

  /// Null if libdw refused the sections.
  [[nodiscard]] Dwarf* handle() const { return dwarf_; }

 private:
  std::size_t add_section(std::size_t name, std::uint32_t type, std::string_view contents);

  std::string names_;
  Elf* elf_;  ///< Exists only in memory, and points at the contents.
  Dwarf* dwarf_ = nullptr;
};

/// The entry that an attribute refers to.
std::optional<Dwarf_Die> entry_of(Dwarf_Die& entry, unsigned attribute);
/// Also from the entries that this one refers to. Empty if there is none.
std::string_view text_of(Dwarf_Die& entry, unsigned attribute);
std::optional<Dwarf_Word> number_of(Dwarf_Die& entry, unsigned attribute);
bool has_attribute(Dwarf_Die& entry, unsigned attribute);

/// Passes the entry of each compilation unit to `visit`.
template <class Visit>
void for_each_unit(Dwarf* dwarf, Visit visit) {
  Dwarf_Die entry;
  for (Dwarf_CU* unit = nullptr;
       elfutils().dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
    if (entry.addr != nullptr) visit(entry);
  }
}

}  // namespace perftally::profile
