// Loads libdw and libelf on first use, since linking them would slow every start of the tool.
// libdwfl is not used, so nothing can contact a debuginfod server.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <lzma.h>
#include <zlib.h>

#define PERFTALLY_ELFUTILS_FUNCTIONS(F) \
  F(crc32_z)                            \
  F(dwarf_attr)                         \
  F(dwarf_begin_elf)                    \
  F(dwarf_cfi_addrframe)                \
  F(dwarf_cfi_end)                      \
  F(dwarf_child)                        \
  F(dwarf_cu_info)                      \
  F(dwarf_end)                          \
  F(dwarf_errmsg)                       \
  F(dwarf_filesrc)                      \
  F(dwarf_formref_die)                  \
  F(dwarf_formstring)                   \
  F(dwarf_formudata)                    \
  F(dwarf_frame_cfa)                    \
  F(dwarf_frame_info)                   \
  F(dwarf_frame_register)               \
  F(dwarf_get_units)                    \
  F(dwarf_getcfi)                       \
  F(dwarf_getcfi_elf)                   \
  F(dwarf_getsrc_die)                   \
  F(dwarf_getsrcfiles)                  \
  F(dwarf_getsrclines)                  \
  F(dwarf_lineno)                       \
  F(dwarf_linesrc)                      \
  F(dwarf_lowpc)                        \
  F(dwarf_ranges)                       \
  F(dwarf_setalt)                       \
  F(dwarf_siblingof)                    \
  F(dwarf_tag)                          \
  F(elf_begin)                          \
  F(elf_clone)                          \
  F(elf_cntl)                           \
  F(elf_compress)                       \
  F(elf_compress_gnu)                   \
  F(elf_end)                            \
  F(elf_getdata)                        \
  F(elf_getphdrnum)                     \
  F(elf_getshdrstrndx)                  \
  F(elf_memory)                         \
  F(elf_ndxscn)                         \
  F(elf_newdata)                        \
  F(elf_newscn)                         \
  F(elf_nextscn)                        \
  F(elf_rawfile)                        \
  F(elf_strptr)                         \
  F(elf_version)                        \
  F(gelf_getchdr)                       \
  F(gelf_getehdr)                       \
  F(gelf_getphdr)                       \
  F(gelf_getrela)                       \
  F(gelf_getshdr)                       \
  F(gelf_getsym)                        \
  F(gelf_newehdr)                       \
  F(gelf_update_ehdr)                   \
  F(gelf_update_shdr)

namespace perftally::profile {

/// Pointers to the functions listed above, under their own names. Usable only if `loaded`.
struct Elfutils {
#define PERFTALLY_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(*-macro-parentheses)
  PERFTALLY_ELFUTILS_FUNCTIONS(PERFTALLY_DECLARE)
  PERFTALLY_DECLARE(lzma_stream_buffer_decode)  ///< Null if libdw was built without liblzma.
#undef PERFTALLY_DECLARE

  bool loaded = false;
};

const Elfutils& elfutils();

}  // namespace perftally::profile
