// Finds programs and libraries that were written over during a run, unseen by the translator.
#pragma once

#include <string>

#include "translator/abi/mapped_files.hpp"

namespace perftally::soft {

/// The path of one of them, or empty.
std::string find_overwritten(const translator::MappedFiles& files);

}  // namespace perftally::soft
