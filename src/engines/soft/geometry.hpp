// Parses and prints --geometry, the sizes of the modelled caches, TLB and branch predictor:
// "l1d=32K:8:64,llc=8M:16:64,dtlb=1536:12:4K,branch=64K:14".
#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"
#include "translator/abi/geometry.hpp"

namespace perftally::soft {

/// `text` may omit a whole part, or a part's last numbers. `geometry` supplies the omitted values.
Result<translator::Geometry> parse_geometry(std::string_view text, translator::Geometry geometry);

/// Prints only the parts that affect `models`, a mask with a bit for each translator::Event.
std::string describe(const translator::Geometry& geometry, unsigned models);

}  // namespace perftally::soft
