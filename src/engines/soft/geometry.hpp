// The miss models' geometry as text: "l1d=32K:8:64,llc=8M:16:64,dtlb=1536:12:4K,branch=64K:14".
#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"
#include "translator/abi/geometry.hpp"

namespace perftally::soft {

/// What `text` leaves out, a part or its last numbers, stays as it is in `geometry`.
Result<translator::Geometry> parse_geometry(std::string_view text, translator::Geometry geometry);

/// The parts that bear on `models`, which has a bit for each translator::Event.
std::string describe(const translator::Geometry& geometry, unsigned models);

}  // namespace perftally::soft
