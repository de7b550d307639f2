// Limits on the memory that a file can make the reader use. docs/reference/perf-data.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace perftally::perfdata::limits {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

inline constexpr std::size_t events = 16384;
inline constexpr std::size_t ids = std::size_t{1} << 21;
inline constexpr std::size_t build_ids = std::size_t{1} << 18;
inline constexpr std::size_t attribute_size = 4096;
inline constexpr std::size_t feature_size = 32 * mebibyte;
inline constexpr std::size_t parts = 4096;
/// Command-line arguments and event names are cut to these sizes.
inline constexpr std::size_t arguments = 65536;
inline constexpr std::size_t name_size = 1024;

/// Bytes of records held for sorting by time, in files with and without end-of-round marks.
inline constexpr std::size_t pending_with_rounds = 256 * mebibyte;
inline constexpr std::size_t pending_without_rounds = 64 * mebibyte;

/// Allows a window of 128 MiB, which zstd's highest compression level needs.
inline constexpr int zstd_window_log = 27;
/// The highest compression ratio allowed. Copies of an idle stack do shrink a few thousand times.
inline constexpr std::uint64_t expansion = 8192;
inline constexpr std::uint64_t expansion_allowance = 16 * mebibyte;

}  // namespace perftally::perfdata::limits
