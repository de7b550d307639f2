// A *guard* lets a hot trace go on after an indirect branch. It tests that the branch would go
// where the trace does, and otherwise takes a side exit.
#pragma once

#include "translator/x86_64/hot/side_exits.hpp"

namespace perftally::translator {

/// The guards of one trace.
class Guards {
 public:
  Guards(FragmentWriter& code, const Trace& trace, SideExits& exits);

  /// Emits the tests of later returns that have been moved up to this instruction.
  void before(const BlockWriter& block, const Instruction& instruction) {
    if (early_count_ != 0) write_early_tests(block, instruction);
  }
  /// Emits an indirect branch that the trace follows.
  void write_branch(const BlockWriter& block, const Instruction& branch);

 private:
  void write_early_tests(const BlockWriter& block, const Instruction& place);

  FragmentWriter& code_;
  const Trace& trace_;
  SideExits& exits_;
  std::uint32_t early_count_ = 0;
};

}  // namespace perftally::translator
