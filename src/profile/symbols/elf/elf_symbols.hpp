// Reads the function symbols of an ELF file, and makes up symbols for its PLT stubs.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "profile/symbols/elf/elf_file.hpp"
#include "profile/symbols/symbol_table.hpp"

namespace perftally::profile {

/// Adds the code symbols of `table`, ".symtab" or ".dynsym". False if the file has no such table.
bool add_symbols(const ElfFile& file, std::string_view table, std::vector<Symbol>& symbols);

/// Adds a symbol such as "memcpy@plt" for each PLT stub. `names` stores the symbols' strings.
void add_plt_symbols(const ElfFile& file, std::vector<Symbol>& symbols,
                     std::deque<std::string>& names);

}  // namespace perftally::profile
