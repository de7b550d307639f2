// `perftally merge` for people, and as JSON.
#pragma once

#include "commands/merge/merge.hpp"

namespace perftally::tool {

std::string as_text(const Merged& merged);

/// Format 1, with all that it takes to merge it again.
std::string saved_result(const Merged& merged);

}  // namespace perftally::tool
