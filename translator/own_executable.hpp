// /proc/self/exe, which to the kernel is the translator.
#pragma once

#include "translator/system_calls.hpp"

namespace perftally::translator {

bool names_own_executable(const char* path);

/// False unless the call names that link.
bool make_call_on_executable(const SystemCall& call, long& result);

}  // namespace perftally::translator
