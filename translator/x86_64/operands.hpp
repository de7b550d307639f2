// Keeps memory operands right in an instruction's new place: those relative to rip, and to gs,
// which is ours.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Writes an instruction that has such an operand, and completes it.
void write_relocated(FragmentWriter& code, const Instruction& instruction);

/// Of the operand in its ModRM, without a segment's base.
void write_operand_address(Assembler& code, Register to, const Instruction& instruction);

/// Loads the target of an indirect jump or call into r11. May use rcx.
void write_target_load(FragmentWriter& code, const Instruction& branch);

}  // namespace perftally::translator
