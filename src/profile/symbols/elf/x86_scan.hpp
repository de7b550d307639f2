// Finds calls, jumps and references in x86-64 code by scanning for opcodes. Instructions are not
// decoded, so an operand can give a false match. Callers check that a target starts a function.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "profile/symbols/elf/elf_file.hpp"

namespace perftally::profile::x86 {

inline constexpr std::size_t longest_call = 7;  ///< In bytes, without prefixes.

/// Both fields are offsets from the start of the code that was searched.
struct DirectBranch {
  std::int64_t end = 0;  ///< For a call, its return address.
  std::int64_t target = 0;
};

std::vector<DirectBranch> direct_calls(std::string_view code);
/// Includes conditional jumps.
std::vector<DirectBranch> direct_jumps(std::string_view code);
bool has_indirect_jump(std::string_view code);

/// If `code` ends with a direct call, returns the call's target relative to the end of `code`.
std::optional<std::int64_t> final_direct_call(std::string_view code);
bool ends_with_indirect_call(std::string_view code);

struct References {
  std::vector<std::uint64_t> calls;  ///< Addresses of direct calls and long jumps to the target.
  bool has_others = false;  ///< The target's address is taken, exported or stored in a table.
};

/// The references in `file` to each of `targets`, which are link-time addresses. A target that
/// nothing refers to has no entry.
std::unordered_map<std::uint64_t, References> references_to(
    const ElfFile& file, const std::unordered_set<std::uint64_t>& targets);

}  // namespace perftally::profile::x86
