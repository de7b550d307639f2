// Suggests corrections for a misspelled name.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace perftally::events {

/// Returns "did you mean a, b or c?", or `otherwise` if no candidate is similar.
std::string suggest(std::string_view wrong, std::span<const std::string> candidates,
                    std::string_view otherwise);

/// Whether the two differ by at most `edits` insertions, deletions, changes or swaps of letters.
bool is_misspelling(std::string_view wrong, std::string_view right, std::size_t edits);

}  // namespace perftally::events
