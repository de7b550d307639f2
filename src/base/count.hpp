// Count, with the helpers that only our own code needs.
#pragma once

#include <perftally/count.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace perftally {

inline Status weakest(Status a, Status b) { return std::max(a, b); }

inline Measurement unavailable(std::string reason) { return {.reason = std::move(reason)}; }

std::vector<std::string> names_of(Flags flags);

}  // namespace perftally
