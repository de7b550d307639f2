// The symbols of an ELF file's code.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "profile/symbols/elf/elf_file.hpp"
#include "profile/symbols/symbol_table.hpp"

namespace perftally::profile {

/// Adds those of ".symtab" or ".dynsym". False if the file has no such table.
bool add_symbols(const ElfFile& file, std::string_view table, std::vector<Symbol>& symbols);

/// Adds one such as "memcpy@plt" for each stub that jumps to another module. `names` keeps them.
void add_plt_symbols(const ElfFile& file, std::vector<Symbol>& symbols,
                     std::deque<std::string>& names);

}  // namespace perftally::profile
