// Makes a block check that the program's code is still what was translated.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// For the contiguous instructions from `first` to before `end`. Needs rcx and r11 spilled.
void write_code_check(FragmentWriter& code, const Instruction* first, const Instruction* end);

}  // namespace perftally::translator
