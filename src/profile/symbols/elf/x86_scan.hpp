// Finds calls and jumps in x86-64 code by their opcodes. It does not decode, so bytes of an operand
// may look like one: callers check that a target is the start of a function.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "profile/symbols/elf/elf_file.hpp"

namespace perftally::profile::x86 {

inline constexpr std::size_t longest_call = 7;  ///< Without prefixes.

/// Both are offsets from the start of the code that was searched.
struct DirectBranch {
  std::int64_t end = 0;  ///< For a call, its return address.
  std::int64_t target = 0;
};

std::vector<DirectBranch> direct_calls(std::string_view code);
/// Conditional ones too.
std::vector<DirectBranch> direct_jumps(std::string_view code);
bool has_indirect_jump(std::string_view code);

/// The target of the direct call with which `code` ends, as an offset from that end.
std::optional<std::int64_t> final_direct_call(std::string_view code);
bool ends_with_indirect_call(std::string_view code);

struct References {
  std::vector<std::uint64_t> calls;  ///< The addresses of direct calls and of long jumps.
  bool has_others = false;           ///< Its address is taken, exported or in a table.
};

/// By target; those that nothing refers to are missing. Addresses are link-time ones. It decodes no
/// instructions, so there is a small chance of a reference too many.
std::unordered_map<std::uint64_t, References> references_to(
    const ElfFile& file, const std::unordered_set<std::uint64_t>& targets);

}  // namespace perftally::profile::x86
