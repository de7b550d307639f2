// Generates a command's manual page from its flag table.
#pragma once

#include <string>

#include "cli/flags.hpp"

namespace perftally::tool {

/// The synopsis, description and options, in roff. cmake/WriteManual.cmake adds the rest.
std::string manual_sections(const Syntax& syntax);

}  // namespace perftally::tool
