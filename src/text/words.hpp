// Formats durations, plurals, shell words, headlines and long lines for the text views.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace perftally::tool {

/// "412.3 ms", or "12.50 s".
std::string duration(std::uint64_t nanoseconds);

/// "1 run", "1,000 runs".
std::string plural(std::uint64_t number, std::string_view noun);

/// `word`, in quotes if a shell would otherwise split or expand it.
std::string quoted_for_shell(std::string_view word);

/// Breaks a line that may have no spaces, such as a path, after a slash if it can. Adds a newline.
std::string broken_to_fit(std::string_view line);

/// Joins `parts` with " · ", on as many lines as it takes. `parts` must not be empty.
std::string headline_of(std::span<const std::string> parts);

}  // namespace perftally::tool
