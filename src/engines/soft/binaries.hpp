// Whether this machine has what the translator needs.
#pragma once

#include <string>

#include "base/result.hpp"

namespace perftally::soft {

/// The absolute path of Zydis's shared library, or why the soft engine cannot run here.
Result<std::string> decoder_path();

}  // namespace perftally::soft
