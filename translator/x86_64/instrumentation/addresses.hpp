// Emits code that computes the addresses that an instruction is about to access.
#pragma once

#include <optional>

#include "translator/x86_64/assembler.hpp"
#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// The registers from which the instruction computes its addresses.
RegisterSet address_registers(const Instruction& instruction);

/// Puts the address in r11, without vector indices. Adds a segment base only if adds_fs_itself().
/// Not for a constant_address().
void write_access_address(Assembler& code, const Instruction& instruction, const Access& access);
/// The register that holds the whole address, or no_register.
Register register_holding(const Instruction& instruction, const Access& access);
/// The address without a segment base, if it needs no register.
std::optional<Address> constant_address(const Instruction& instruction, const Access& access);
/// Whether the emitted code adds the fs base. It does so for the common forms, those of the stack
/// protector and of thread-local variables, because an AccessHeader is slow to replay.
bool adds_fs_itself(const Instruction& instruction, const Access& access);

/// The vector of indices of a gather or scatter.
struct VectorIndex {
  unsigned name;
  unsigned length_bits;  ///< 0 for xmm, 1 for ymm, 2 for zmm.
  unsigned scale_bits;
  bool wide;
  std::uint8_t lanes;
};
VectorIndex vector_index(const Instruction& instruction);
/// Emits a store of that vector to the log.
void write_index_store(Assembler& code, const Instruction& instruction, Word offset);

}  // namespace perftally::translator
