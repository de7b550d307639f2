// Reads the headers of an ELF file and maps its segments, as the kernel would at exec.
#pragma once

#include "translator/x86_64/linux/kernel_abi.hpp"

namespace perftally::translator {

struct ElfFile {
  static constexpr int most_segments = 73;  // Older kernels accept at most a page of headers.

  Elf64_Ehdr header;
  Elf64_Phdr segments[most_segments];

  /// Reads the headers. False unless the file is a program or shared object for this architecture.
  bool read(int descriptor) {
    if (sys(SYS_pread64, descriptor, &header, sizeof header, 0) != sizeof header) return false;
    const auto size = static_cast<long>(header.e_phnum * sizeof(Elf64_Phdr));
    return has_magic() && !is_foreign() && (header.e_type == ET_EXEC || header.e_type == ET_DYN) &&
           header.e_phentsize == sizeof(Elf64_Phdr) && header.e_phnum <= most_segments &&
           sys(SYS_pread64, descriptor, segments, size, header.e_phoff) == size &&
           find(PT_LOAD) != nullptr;
  }

  [[nodiscard]] bool has_magic() const {
    const unsigned char* start = header.e_ident;
    return start[0] == ELFMAG0 && start[1] == ELFMAG1 && start[2] == ELFMAG2 && start[3] == ELFMAG3;
  }
  [[nodiscard]] bool is_foreign() const {
    return header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != elf_machine;
  }

  [[nodiscard]] bool is_32_bit() const {
    return has_magic() && header.e_ident[EI_CLASS] == ELFCLASS32 &&
           (header.e_machine == compat_elf_machine || header.e_machine == elf_machine);
  }

  [[nodiscard]] const Elf64_Phdr* begin() const { return segments; }
  [[nodiscard]] const Elf64_Phdr* end() const { return segments + header.e_phnum; }
  [[nodiscard]] const Elf64_Phdr* find(Elf64_Word type) const {
    for (const Elf64_Phdr& segment : *this) {
      if (segment.p_type == type) return &segment;
    }
    return nullptr;
  }
};

int protection_of(const Elf64_Phdr& segment);

/// Maps every segment. Sets `bias` to what must be added to the file's addresses.
bool map_segments(const ElfFile& file, int descriptor, Address& bias);

}  // namespace perftally::translator
