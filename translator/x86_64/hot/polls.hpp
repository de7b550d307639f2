// The code with which cold blocks poll. See core/hot/promotion.hpp.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Whether the instruction is a branch that may well close a loop.
bool may_close_loop(const Instruction& branch);

/// Goes just after the increment of the block at `pc`, where the flags are dead.
void write_loop_poll(FragmentWriter& code, BlockIndex block, Address pc, std::uint32_t hot_passes);

/// Takes the place of the jump through the BranchTable, after the indirect branch at `pc`.
void write_polling_jump(FragmentWriter& code, BlockIndex block, Address pc,
                        std::uint32_t hot_passes);

}  // namespace perftally::translator
