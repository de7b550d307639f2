// Gives the translator a place to tell samplers about its code. See translator/abi/code_log.hpp.
#pragma once

#include "translator/abi/code_log.hpp"

namespace perftally::soft {

/// The process's, mapped at the first call and never unmapped. Null if there is no memory.
translator::CodeLog* code_log();

}  // namespace perftally::soft
