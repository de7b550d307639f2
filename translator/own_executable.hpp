// /proc/self/exe, which to the kernel is the translator.
#pragma once

#include "translator/range_set.hpp"
#include "translator/system_calls.hpp"

namespace perftally::translator {

/// Remembers the program's file, one of whose segments is mapped at `mapping`.
void note_own_executable(int descriptor, Range mapping);

bool names_own_executable(const char* path);
/// A path that leads to the program's file, or else to no file at all.
const char* path_of_own_executable();

/// False unless the call names that link.
bool make_call_on_executable(const SystemCall& call, long& result);

}  // namespace perftally::translator
