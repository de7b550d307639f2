#include "profile/symbols/elf/elf_symbols.hpp"

#include <algorithm>
#include <unordered_map>

#include "profile/symbols/range_map.hpp"

namespace perftally::profile {
namespace {

bool names_code(const GElf_Sym& entry, const char* name) {
  if (name == nullptr || *name == '\0') return false;
  const unsigned type = GELF_ST_TYPE(entry.st_info);
  // Arm marks the borders of code and data with labels such as $x.
  return type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && *name != '$');
}

Symbol::Binding binding_of(const GElf_Sym& entry) {
  if (GELF_ST_BIND(entry.st_info) == STB_WEAK) return Symbol::Binding::weak;
  return GELF_ST_BIND(entry.st_info) == STB_GLOBAL ? Symbol::Binding::global
                                                   : Symbol::Binding::local;
}

/// Maps the address of each GOT slot to the name of the function that the loader stores there.
std::unordered_map<std::uint64_t, const char*> got_slots(const ElfFile& file,
                                                         const std::vector<Symbol>& symbols) {
  const Elfutils& lib = elfutils();
  const ElfFile::Section* dynamic = file.section(".dynsym");
  Elf_Data* entries = dynamic == nullptr ? nullptr : lib.elf_getdata(dynamic->handle, nullptr);
  std::unordered_map<std::uint64_t, const char*> slots;
  for (const std::string_view name : {".rela.plt", ".rela.dyn"}) {
    const ElfFile::Section* section = file.section(name);
    // Only .plt.got jumps through the slots of .rela.dyn, which can be very long.
    if (section == nullptr || (name == ".rela.dyn" && file.section(".plt.got") == nullptr))
      continue;
    Elf_Data* data = lib.elf_getdata(section->handle, nullptr);
    GElf_Rela relocation{};
    for (int index = 0; lib.gelf_getrela(data, index, &relocation) != nullptr; ++index) {
      const auto number = static_cast<int>(GELF_R_SYM(relocation.r_info));
      GElf_Sym entry{};
      if (number != 0 && lib.gelf_getsym(entries, number, &entry) != nullptr) {
        slots[relocation.r_offset] =
            lib.elf_strptr(file.handle(), dynamic->header.sh_link, entry.st_name);
      } else if (name == ".rela.plt") {  // A local ifunc: use the name of its resolver.
        const auto resolver = std::ranges::find(
            symbols, static_cast<std::uint64_t>(relocation.r_addend), &Symbol::start);
        if (resolver != symbols.end()) slots[relocation.r_offset] = resolver->name;
      }
    }
  }
  return slots;
}

perfdata::FieldReader code_at(std::string_view code, std::size_t offset) {
  return perfdata::FieldReader{code, perfdata::ByteOrder::little}.skip(offset);
}

// These return the GOT slot that a PLT stub at the start of `code` jumps through, or 0. Linkers
// order their stubs differently, so a stub's index does not identify its function.

std::uint64_t x86_slot(std::string_view code, std::uint64_t address) {
  std::size_t at = code.starts_with("\xf3\x0f\x1e\xfa") ? 4 : 0;  // endbr64
  if (code.substr(at).starts_with('\xf2')) ++at;                  // bnd
  if (!code.substr(at).starts_with("\xff\x25")) return 0;         // jmp *offset(%rip)
  return address + at + 6 + static_cast<std::uint64_t>(code_at(code, at + 2).i32());
}

std::uint64_t arm64_slot(std::string_view code, std::uint64_t address) {
  const std::size_t at = code_at(code, 0).u32() == 0xd503245f ? 4 : 0;  // bti c
  const auto adrp = code_at(code, at).u32();                            // adrp x16, page
  const auto load = code_at(code, at + 4).u32();                        // ldr x17, [x16, offset]
  if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211) return 0;
  const std::uint64_t field = (adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3);
  const std::uint64_t pages = (field ^ 0x100000) - 0x100000;
  return ((address + at) & ~0xfffULL) + (pages << 12) + std::uint64_t{load >> 10 & 0xfff} * 8;
}

}  // namespace

bool add_symbols(const ElfFile& file, std::string_view table, std::vector<Symbol>& symbols) {
  const Elfutils& lib = elfutils();
  const ElfFile::Section* section = file.section(table);
  if (section == nullptr) return false;
  Elf_Data* entries = lib.elf_getdata(section->handle, nullptr);
  GElf_Sym entry{};
  for (int index = 0; lib.gelf_getsym(entries, index, &entry) != nullptr; ++index) {
    if (entry.st_shndx >= file.sections().size()) continue;
    const GElf_Shdr& home = file.sections()[entry.st_shndx].header;
    if ((home.sh_flags & SHF_EXECINSTR) == 0) continue;
    const char* name = lib.elf_strptr(file.handle(), section->header.sh_link, entry.st_name);
    if (!names_code(entry, name)) continue;
    const std::uint64_t thumb_bit = file.machine() == EM_ARM ? 1 : 0;
    const std::uint64_t start = entry.st_value & ~thumb_bit;
    const bool sized = entry.st_size != 0;
    symbols.push_back(
        {.start = start,
         .end = sized ? end_of(start, entry.st_size) : end_of(home.sh_addr, home.sh_size),
         .name = name,
         .binding = binding_of(entry),
         .sized = sized,
         .is_ifunc = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC});
  }
  return true;
}

void add_plt_symbols(const ElfFile& file, std::vector<Symbol>& symbols,
                     std::deque<std::string>& names) {
  if (file.machine() != EM_X86_64 && file.machine() != EM_AARCH64) return;
  const auto slot_of = file.machine() == EM_X86_64 ? x86_slot : arm64_slot;
  const auto slots = got_slots(file, symbols);
  for (const std::string_view name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    const std::string_view code = file.contents(name);
    if (code.empty()) continue;
    const std::uint64_t start = file.section(name)->header.sh_addr;
    for (std::size_t at = 0; at < code.size(); at += 8) {
      const auto slot = slots.find(slot_of(code.substr(at), start + at));
      if (slot == slots.end() || slot->second == nullptr) continue;
      symbols.push_back({.start = start + at,
                         .end = end_of(start, code.size()),
                         .name = names.emplace_back(std::string{slot->second} + "@plt").c_str(),
                         .sized = false});
    }
  }
}

}  // namespace perftally::profile
