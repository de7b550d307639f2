// Emits the *code check*, by which a block verifies that the program's bytes have not changed since
// they were translated.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// What else a check does while the flags are free.
struct CheckExtras {
  /// Counts down to the thread's next sample (see frozen_code.hpp), and fails once that is due.
  bool takes_samples;
  BlockIndex counts;  ///< Unless 0, the block whose counter goes up if the check passes.
};

/// Takes a `stale` exit unless the contiguous instructions in [first, end) are still in memory.
void write_code_check(FragmentWriter& code, const Instruction* first, const Instruction* end,
                      CheckExtras extras = {});

/// Makes a thread that is in the fragment, whose code starts at `code`, fault before it completes a
/// second instruction.
void write_faults_over(Address code, std::span<const RecoveryStep> steps);

}  // namespace perftally::translator
