// What `perftally metrics` found, for people.
#pragma once

#include <string>

#include "commands/metrics/offline.hpp"

namespace perftally::tool {

std::string as_text(const Evaluation& evaluation);
std::string as_json(const Evaluation& evaluation);

}  // namespace perftally::tool
