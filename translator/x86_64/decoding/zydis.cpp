#include "translator/x86_64/decoding/zydis.hpp"

#include <asm/prctl.h>
#include <cpuid.h>

#include <cstring>

#include "translator/core/process.hpp"
#include "translator/linux/exec/elf.hpp"
#include "translator/support/memory.hpp"

namespace perftally::translator {
namespace {

decltype(&ZydisDecoderDecodeFull) decode_full;
ZydisDecoder decoder;
bool has_xsave;
bool is_linked;

/// A shared object that has been mapped.
class Library {
 public:
  constexpr Library() = default;
  Library(const Elf64_Dyn* dynamic, Address bias) : dynamic_{dynamic}, bias_{bias} {}

  [[nodiscard]] bool relocate() const {
    return relocate(DT_RELA, DT_RELASZ) && relocate(DT_JMPREL, DT_PLTRELSZ) && value(DT_RELR) == 0;
  }

  /// Searches linearly, up to the string table, which linkers put right after the symbols.
  [[nodiscard]] Address find(const char* name) const {
    for (const auto* symbol = table<Elf64_Sym>(DT_SYMTAB);
         address_of(symbol + 1) <= address_of(table<char>(DT_STRTAB)); ++symbol) {
      if (symbol->st_name < value(DT_STRSZ) && same(name_of(*symbol), name))
        return resolve(*symbol);
    }
    return 0;
  }

 private:
  [[nodiscard]] Word value(Elf64_Sxword tag) const {
    for (const Elf64_Dyn* entry = dynamic_; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  template <class T>
  [[nodiscard]] const T* table(Elf64_Sxword tag) const {
    return pointer<T>(bias_ + value(tag));
  }

  [[nodiscard]] const char* name_of(const Elf64_Sym& symbol) const {
    return table<char>(DT_STRTAB) + symbol.st_name;
  }

  static void missing() { give_up("Zydis failed a check, or needs more of libc than we have"); }

  [[nodiscard]] Address resolve(const Elf64_Sym& symbol) const {
    if (symbol.st_shndx != SHN_UNDEF) return bias_ + symbol.st_value;
    const char* name = name_of(symbol);
    if (same(name, "memcpy") || same(name, "__memcpy_chk")) return address_of(&std::memcpy);
    if (same(name, "memset") || same(name, "__memset_chk")) return address_of(&std::memset);
    if (same(name, "strlen")) return address_of(&std::strlen);
    return address_of(&missing);
  }

  [[nodiscard]] bool relocate(Elf64_Sxword list, Elf64_Sxword size) const {
    const auto* entry = table<Elf64_Rela>(list);
    for (Word left = value(size) / sizeof *entry; left != 0; --left, ++entry) {
      auto& place = *pointer<Address>(bias_ + entry->r_offset);
      const auto type = ELF64_R_TYPE(entry->r_info);
      if (type == R_X86_64_RELATIVE) {
        place = bias_;
      } else if (type == R_X86_64_64 || type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT) {
        place = resolve(table<Elf64_Sym>(DT_SYMTAB)[ELF64_R_SYM(entry->r_info)]);
      } else {
        return false;
      }
      place += static_cast<Word>(entry->r_addend);
    }
    return true;
  }

  const Elf64_Dyn* dynamic_ = nullptr;
  Address bias_ = 0;
};

constinit Library library;

/// Makes it safe to call Zydis while this object exists. Zydis is ordinary compiled code: it uses
/// vector registers, and reads a stack canary through fs, which is null until libc has started.
class OrdinaryCode {
 public:
  OrdinaryCode() {
    if (has_xsave) {
      asm volatile("xsave %0" : "+m"(vectors_) : "a"(sse_and_avx), "d"(0));
    } else {
      asm volatile("fxsave %0" : "=m"(vectors_));
    }
    if (process.launched()) program_fs_ = swap_fs(address_of(thread_block_));
  }
  OrdinaryCode(const OrdinaryCode&) = delete;
  OrdinaryCode& operator=(const OrdinaryCode&) = delete;

  ~OrdinaryCode() {
    if (process.launched()) swap_fs(program_fs_);
    if (has_xsave) {
      asm volatile("xrstor %0" : : "m"(vectors_), "a"(sse_and_avx), "d"(0) : "memory");
    } else {
      asm volatile("fxrstor %0" : : "m"(vectors_) : "memory");
    }
  }

 private:
  static Address swap_fs(Address base) {
    Address old = 0;
    if (process.has_fsgsbase) {
      asm volatile("rdfsbase %0; wrfsbase %1" : "=&r"(old) : "r"(base) : "memory");
    } else {
      sys(SYS_arch_prctl, ARCH_GET_FS, &old);
      sys(SYS_arch_prctl, ARCH_SET_FS, base);
    }
    return old;
  }

  static constexpr unsigned sse_and_avx = 0xe6;
  // These can be static because callers hold the lock.
  alignas(64) static inline char vectors_[page_size];
  static inline Word thread_block_[8];
  Address program_fs_ = 0;
};

}  // namespace

bool map_zydis(int descriptor) {
  ElfFile file;
  Address bias = 0;
  if (!file.read(descriptor) || file.header.e_type != ET_DYN || file.find(PT_DYNAMIC) == nullptr ||
      !map_segments(file, descriptor, bias)) {
    return false;
  }
  for (const Elf64_Phdr& segment : file) {
    const Address start = bias + segment.p_vaddr;
    if (segment.p_type == PT_LOAD)
      list_as_reserved({page_floor(start), page_ceiling(start + segment.p_memsz)});
  }
  library = {pointer<Elf64_Dyn>(bias + file.find(PT_DYNAMIC)->p_vaddr), bias};
  return true;
}

bool link_zydis() {
  const auto initialize =
      reinterpret_cast<decltype(&ZydisDecoderInit)>(library.find("ZydisDecoderInit"));
  decode_full = reinterpret_cast<decltype(decode_full)>(library.find("ZydisDecoderDecodeFull"));
  if (initialize == nullptr || decode_full == nullptr || !library.relocate()) return false;

  unsigned unused = 0;
  unsigned features = 0;
  __cpuid(1, unused, unused, features, unused);
  has_xsave = (features & bit_OSXSAVE) != 0;
  const OrdinaryCode ordinary;
  is_linked = ZYAN_SUCCESS(initialize(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64));
  return is_linked;
}

ZyanStatus run_zydis(const std::uint8_t* bytes, std::size_t size, Decoded& decoded) {
  if (!is_linked && !link_zydis()) give_up("Zydis was overwritten during the run");
  const OrdinaryCode ordinary;
  return decode_full(&decoder, bytes, size, &decoded.instruction, decoded.operands);
}

}  // namespace perftally::translator
