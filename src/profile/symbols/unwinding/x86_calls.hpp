// Finds calls and jumps in x86-64 code by their opcodes. It does not decode, so bytes of an operand
// may look like one: callers check that a target is the start of a function.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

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

}  // namespace perftally::profile::x86
