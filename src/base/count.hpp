// Count, with the helpers that only our own code needs.
#pragma once

#include <perftally/count.hpp>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

namespace perftally {

/// The numbers of a Measurement, for arithmetic on all of them.
inline constexpr std::array measured_numbers{&Measurement::value, &Measurement::raw,
                                             &Measurement::bias, &Measurement::enabled_ns,
                                             &Measurement::running_ns};

inline Status weakest(Status a, Status b) { return std::max(a, b); }

inline Measurement unavailable(std::string reason) { return {.reason = std::move(reason)}; }

std::vector<std::string> names_of(Flags flags);
/// In any letter case. Empty for another word.
Flags flag_named(std::string_view word);

}  // namespace perftally
