#include "profile/symbols/dwarf/dwarf_reader.hpp"

namespace perftally::profile {

Result<DwarfSections> dwarf_sections(const ElfFile& file, std::string_view suffix) {
  DwarfSections sections;
  for (const std::string name : {"abbrev", "addr", "frame", "info", "line", "line_str", "ranges",
                                 "rnglists", "str", "str_offsets"}) {
    const ElfFile::Section* section = file.debug_section(name + std::string{suffix});
    if (section == nullptr) continue;
    const auto contents = file.unpacked(*section);
    if (!contents) return contents.error();
    sections[".debug_" + name] = *contents;
  }
  return sections;
}

DwarfReader::DwarfReader(const ElfFile& origin, const DwarfSections& sections)
    : names_(1, '\0'), elf_(elfutils().elf_clone(origin.handle(), ELF_C_EMPTY)) {
  const Elfutils& lib = elfutils();
  GElf_Ehdr header{};
  lib.gelf_getehdr(origin.handle(), &header);
  if (lib.gelf_newehdr(elf_, header.e_ident[EI_CLASS]) == nullptr) return;
  for (const auto& [name, contents] : sections) {
    if (!contents.empty()) add_section(names_.size(), SHT_PROGBITS, contents);
    names_.append(name).push_back('\0');
  }
  header.e_shstrndx = static_cast<GElf_Half>(add_section(0, SHT_STRTAB, names_));
  header.e_phnum = 0;
  lib.gelf_update_ehdr(elf_, &header);
  dwarf_ = lib.dwarf_begin_elf(elf_, DWARF_C_READ, nullptr);
}

DwarfReader::~DwarfReader() {
  elfutils().dwarf_end(dwarf_);
  elfutils().elf_end(elf_);
}

/// Returns the new section's index.
std::size_t DwarfReader::add_section(std::size_t name, std::uint32_t type,
                                     std::string_view contents) {
  const Elfutils& lib = elfutils();
  Elf_Scn* section = lib.elf_newscn(elf_);
  Elf_Data* data = lib.elf_newdata(section);
  if (data == nullptr) return 0;
  data->d_buf = const_cast<char*>(contents.data());  // libdw only reads it.
  data->d_size = contents.size();
  GElf_Shdr header{
      .sh_name = static_cast<GElf_Word>(name), .sh_type = type, .sh_size = contents.size()};
  lib.gelf_update_shdr(section, &header);
  return lib.elf_ndxscn(section);
}

std::optional<Dwarf_Die> entry_of(Dwarf_Die& entry, unsigned attribute) {
  const Elfutils& lib = elfutils();
  Dwarf_Attribute link;
  if (lib.dwarf_attr(&entry, attribute, &link) == nullptr) return {};
  // libdw 0.188 mistakes DWARF 5's reference into the supplementary file for one into the same
  // file. It handles the older GNU form, which is encoded the same way with 32-bit offsets.
  if (link.form == DW_FORM_ref_sup4) link.form = DW_FORM_GNU_ref_alt;
  Dwarf_Die target;
  if (lib.dwarf_formref_die(&link, &target) == nullptr) return {};
  return target;
}

// Avoids dwarf_attr_integrate, which has the bug above and also opens a split unit's .dwo file.
std::string_view text_of(Dwarf_Die& entry, unsigned attribute) {
  const Elfutils& lib = elfutils();
  constexpr int most_links = 16;
  std::optional<Dwarf_Die> holder = entry;
  for (int links = 0; holder && links < most_links; ++links) {
    Dwarf_Attribute value;
    if (const char* text = lib.dwarf_formstring(lib.dwarf_attr(&*holder, attribute, &value)))
      return text;
    const auto origin = entry_of(*holder, DW_AT_abstract_origin);
    holder = origin ? origin : entry_of(*holder, DW_AT_specification);
  }
  return "";
}

std::optional<Dwarf_Word> number_of(Dwarf_Die& entry, unsigned attribute) {
  Dwarf_Attribute value;
  Dwarf_Word number = 0;
  if (elfutils().dwarf_formudata(elfutils().dwarf_attr(&entry, attribute, &value), &number) != 0)
    return {};
  return number;
}

bool has_attribute(Dwarf_Die& entry, unsigned attribute) {
  Dwarf_Attribute value;
  return elfutils().dwarf_attr(&entry, attribute, &value) != nullptr;
}

}  // namespace perftally::profile
