// The public Count and Measurement types, plus helpers that only perftally's own code uses.
#pragma once

#include <perftally/count.hpp>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

namespace perftally {

/// The numeric members of a Measurement, for loops that treat them all alike.
inline constexpr std::array measured_numbers{&Measurement::value, &Measurement::raw,
                                             &Measurement::bias, &Measurement::enabled_ns,
                                             &Measurement::running_ns};

inline Status weakest(Status a, Status b) { return std::max(a, b); }

inline Measurement unavailable(std::string reason) { return {.reason = std::move(reason)}; }

Count with_flags(const Count& count, Flags added);

std::vector<std::string> names_of(Flags flags);
/// The flag with that name, in any letter case. No flag if the name is unknown.
Flags flag_named(std::string_view word);

}  // namespace perftally
