#include "translator/linux/exec/elf.hpp"

#include <sys/mman.h>

#include "translator/support/memory.hpp"

namespace perftally::translator {
namespace {

/// Reserves room for a position-independent file.
bool choose_bias(const ElfFile& file, Address& bias) {
  Address low = ~Address{0};
  Address high = 0;
  Address alignment = page_size;
  for (const Elf64_Phdr& segment : file) {
    if (segment.p_type != PT_LOAD) continue;
    if (segment.p_vaddr < low) low = page_floor(segment.p_vaddr);
    if (segment.p_vaddr + segment.p_memsz > high) high = segment.p_vaddr + segment.p_memsz;
    const bool power_of_two = (segment.p_align & (segment.p_align - 1)) == 0;
    if (power_of_two && segment.p_align > alignment) alignment = segment.p_align;
  }
  const std::size_t size = page_ceiling(high) - low + alignment - page_size;
  const Address room = map_anonymous(size, PROT_NONE);
  if (room == 0) return false;
  bias = (room - low + alignment - 1) & ~(alignment - 1);
  return true;
}

bool map_segment(const Elf64_Phdr& segment, int descriptor, Address bias) {
  const Address start = page_floor(bias + segment.p_vaddr);
  const Address file_end = bias + segment.p_vaddr + segment.p_filesz;
  const Address end = page_ceiling(bias + segment.p_vaddr + segment.p_memsz);
  const int protection = protection_of(segment);
  Address zeros = start;
  if (segment.p_filesz != 0) {
    zeros = page_ceiling(file_end);
    if (failed(sys(SYS_mmap, start, zeros - start, protection, MAP_PRIVATE | MAP_FIXED, descriptor,
                   page_floor(segment.p_offset)))) {
      return false;
    }
    if (segment.p_memsz > segment.p_filesz && (protection & PROT_WRITE) != 0 && zeros != file_end) {
      if (!readable(file_end, 1)) return false;  // The file is cut short.
      __builtin_memset(pointer<void>(file_end), 0, zeros - file_end);
    }
  }
  return end <= zeros || !failed(sys(SYS_mmap, zeros, end - zeros, protection | PROT_WRITE,
                                     MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0));
}

}  // namespace

int protection_of(const Elf64_Phdr& segment) {
  return ((segment.p_flags & PF_R) != 0 ? PROT_READ : 0) |
         ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
         ((segment.p_flags & PF_X) != 0 ? PROT_EXEC | PROT_READ : 0);
}

bool map_segments(const ElfFile& file, int descriptor, Address& bias) {
  bias = 0;
  if (file.header.e_type == ET_DYN && !choose_bias(file, bias)) return false;
  for (const Elf64_Phdr& segment : file) {
    if (segment.p_type == PT_LOAD && !map_segment(segment, descriptor, bias)) return false;
  }
  return true;
}

}  // namespace perftally::translator
