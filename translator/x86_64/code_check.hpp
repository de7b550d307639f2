// Emits the *code check*, by which a block verifies that the program's bytes have not changed since
// they were translated.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Checks the contiguous instructions in [first, end). rcx and r11 must be spilled.
void write_code_check(FragmentWriter& code, const Instruction* first, const Instruction* end);

/// Counts down to the thread's next sample of checked code (see frozen_code.hpp), and then takes a
/// `stale` exit with the countdown at 0. rcx and r11 must be spilled.
void write_check_sample(FragmentWriter& code, Address pc);

/// Makes a thread that is in the fragment, whose code starts at `code`, fault before it completes a
/// second instruction.
void write_faults_over(Address code, std::span<const RecoveryStep> steps);

}  // namespace perftally::translator
