// Limits on the sizes of the files that symbols are read from. docs/reference/limits.md lists them.
#pragma once

#include <cstdint>

namespace perftally::profile {

inline constexpr std::uint64_t max_section_bytes = std::uint64_t{4} << 30;
inline constexpr std::uint64_t max_mini_debug_bytes = std::uint64_t{256} << 20;
inline constexpr std::uint64_t max_kallsyms_bytes = std::uint64_t{256} << 20;
inline constexpr std::uint64_t max_perf_map_bytes = std::uint64_t{1} << 30;
inline constexpr std::uint64_t max_jitdump_bytes = std::uint64_t{16} << 30;
/// The most functions in one perf map or jitdump.
inline constexpr std::uint64_t max_jit_functions = 8'000'000;
/// The deepest nesting of DWARF scopes, and of inlined calls.
inline constexpr int max_scope_depth = 256;

}  // namespace perftally::profile
