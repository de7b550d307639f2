// Finds where an x86-64 file refers to some of its functions.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "profile/symbols/elf/elf_file.hpp"

namespace perftally::profile {

struct References {
  std::vector<std::uint64_t> calls;  ///< The addresses of direct calls and of long jumps.
  bool has_others = false;           ///< Its address is taken, exported or in a table.
};

/// By target; those that nothing refers to are missing. Addresses are link-time ones. It decodes no
/// instructions, so there is a small chance of a reference too many.
std::unordered_map<std::uint64_t, References> references_to(
    const ElfFile& file, const std::unordered_set<std::uint64_t>& targets);

}  // namespace perftally::profile
