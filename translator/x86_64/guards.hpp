// A *guard* lets a hot trace go on after an indirect branch. It tests that the branch would go
// where the trace does, and otherwise takes a side exit to the branch itself.
#pragma once

#include "translator/core/trace.hpp"
#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Where a followed return is tested. A test at the return must keep the flags, which takes many
/// instructions. So it is moved up to a place where the flags are dead, if no store comes between.
struct ReturnTest {
  enum Kind : std::uint8_t { at_return, early, not_needed };

  Kind kind;
  Register base;  ///< If `early`: the return address is at `base + offset`, before `place` runs.
  std::uint8_t place;
  std::int32_t offset;
};

ReturnTest plan_return_test(const Trace& trace, const Instruction& ret);

/// Compares the return address with `target`. Calls `leave` to emit each `jne`.
template <class Leave>
void write_early_test(FragmentWriter& code, const ReturnTest& test, Address target, Leave leave) {
  const bool is_short = fits_32_bits(target);
  for (unsigned half = 0; half < (is_short ? 1 : 2); ++half) {
    code.compare(test.base, static_cast<Word>(test.offset) + 4 * half, target >> 32 * half,
                 is_short);
    code.mark(RecoveryStep::reads_early);
    leave();
  }
}

/// Makes rcx zero if the branch goes to `target`. Changes no flag. rcx must be spilled.
void write_target_test(FragmentWriter& code, const Instruction& branch, Address target);

/// The bytes that a return takes off the stack.
Word popped_by(const Instruction& ret);

}  // namespace perftally::translator
