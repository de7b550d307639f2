// Rewrites the memory operands that would be wrong in a copied instruction: those relative to rip,
// and those relative to gs, which the translator has taken over.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Emits an instruction that has such an operand, and marks it as completed.
void write_relocated(FragmentWriter& code, const Instruction& instruction);

/// Loads the address of the ModRM operand into `to`, without any segment base.
void write_operand_address(Assembler& code, Register to, const Instruction& instruction);

/// Loads the target of an indirect jump or call into r11 or rcx. One with a gs prefix needs both.
void write_target_load(FragmentWriter& code, Register to, const Instruction& branch);

void push_return_address(FragmentWriter& code, const Instruction& call);

}  // namespace perftally::translator
