// Works out where an instruction is about to access memory, for the miss models.
#pragma once

#include "translator/x86_64/assembler.hpp"
#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// Those that its addresses are made of.
RegisterSet address_registers(const Instruction& instruction);

/// Puts it in r11. Leaves out a vector of indices and, but for the case below, a segment's base.
void write_access_address(Assembler& code, const Instruction& instruction, const Access& access);
/// If the address is all in one register; else no_register.
Register register_holding(const Instruction& instruction, const Access& access);
/// For a fixed offset from fs. The stack protector reads one in many a function.
bool adds_fs_itself(const Instruction& instruction, const Access& access);

/// Of a gather or scatter.
struct VectorIndex {
  unsigned name;
  unsigned length_bits;  ///< 0 for xmm, 1 for ymm, 2 for zmm.
  unsigned scale_bits;
  bool wide;
  std::uint8_t lanes;
};
VectorIndex vector_index(const Instruction& instruction);
/// Stores that vector in the log.
void write_index_store(Assembler& code, const Instruction& instruction, Word offset);

}  // namespace perftally::translator
