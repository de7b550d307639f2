// The sizes of the modelled caches and branch predictor.
#pragma once

#include <cstdint>

namespace perftally::translator {

/// A TLB is a cache whose lines are pages.
struct CacheGeometry {
  std::uint32_t sets;  ///< A power of two.
  std::uint32_t ways;
  std::uint32_t line_bits;

  [[nodiscard]] constexpr std::uint64_t lines() const { return std::uint64_t{sets} * ways; }
  friend bool operator==(const CacheGeometry&, const CacheGeometry&) = default;
};

/// The most lines that the first-level cache or the TLB can have.
inline constexpr std::uint32_t most_hinted_lines = 1 << 14;

struct PredictorGeometry {
  std::uint32_t entries;  ///< A power of two.
  std::uint32_t history;  ///< How many past outcomes it uses. At most log2(entries).
};

struct Geometry {
  CacheGeometry l1d;
  CacheGeometry llc;
  CacheGeometry dtlb;
  PredictorGeometry branch;
};

/// The default. It does not depend on the host, so that machines can be compared.
inline constexpr Geometry usual_geometry{.l1d = {.sets = 64, .ways = 8, .line_bits = 6},
                                         .llc = {.sets = 8192, .ways = 16, .line_bits = 6},
                                         .dtlb = {.sets = 128, .ways = 12, .line_bits = 12},
                                         .branch = {.entries = 1 << 16, .history = 14}};

}  // namespace perftally::translator
