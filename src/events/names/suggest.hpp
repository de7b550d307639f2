// Finds the names that a wrong one was probably meant to be.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace perftally::events {

/// "did you mean a, b or c?", or `otherwise` when no candidate is near.
std::string suggest(std::string_view wrong, std::span<const std::string> candidates,
                    std::string_view otherwise);

/// Whether at most `edits` letters were added, dropped, changed or swapped.
bool is_misspelling(std::string_view wrong, std::string_view right, std::size_t edits);

}  // namespace perftally::events
