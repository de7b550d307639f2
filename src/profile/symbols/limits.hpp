// The most that is read of the files that give names. docs/reference/limits.md states them.
#pragma once

#include <cstdint>

namespace perftally::profile {

inline constexpr std::uint64_t most_unpacked_section_bytes = std::uint64_t{4} << 30;
inline constexpr std::uint64_t most_mini_debug_bytes = std::uint64_t{256} << 20;
inline constexpr std::uint64_t most_kallsyms_bytes = std::uint64_t{256} << 20;
inline constexpr std::uint64_t most_perf_map_bytes = std::uint64_t{1} << 30;
inline constexpr std::uint64_t most_jitdump_bytes = std::uint64_t{16} << 30;
/// In one perf map or jitdump.
inline constexpr std::uint64_t most_generated_functions = 8'000'000;
/// Of scopes in DWARF, and of inlined calls.
inline constexpr int deepest_scope = 256;

}  // namespace perftally::profile
