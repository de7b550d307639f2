// Emits the *code check*, by which a block verifies that the program's bytes have not changed since
// they were translated.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Checks the contiguous instructions in [first, end). rcx and r11 must be spilled.
void write_code_check(FragmentWriter& code, const Instruction* first, const Instruction* end);

}  // namespace perftally::translator
