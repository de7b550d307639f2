// Finds programs and libraries that were overwritten during a run without the translator noticing.
#pragma once

#include <string>

#include "translator/abi/mapped_files.hpp"

namespace perftally::soft {

/// The path of the first such file, or "" if there is none.
std::string find_overwritten(const translator::MappedFiles& files);

}  // namespace perftally::soft
