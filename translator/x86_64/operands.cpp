#include "translator/x86_64/operands.hpp"

namespace perftally::translator {
namespace {

bool within_reach(const Assembler& code, Address address) {
  return fits_32_bits(address - code.here()) && fits_32_bits(address - code.here() - 32);
}

void write_part(Assembler& code, const Instruction& instruction, unsigned from, unsigned to) {
  for (unsigned offset = from; offset < to; ++offset) code.bytes(instruction.bytes[offset]);
}

/// `opcode to, OPERAND`, with the instruction's own operand, which is not relative to rip.
void write_with_operand(Assembler& code, std::uint8_t opcode, Register to,
                        const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  if (instruction.has_prefix(address_size_prefix)) code.bytes(address_size_prefix);
  code.bytes(0x48 | (to >> 3) << 2 | instruction.extension_bits(), opcode);
  const unsigned modrm = (instruction.bytes[shape.modrm] & 0xc7U) | (to & 7U) << 3;
  const unsigned end = shape.length - shape.immediate_size;
  const bool widens = shape.displacement_shift != 0;
  code.bytes(widens ? modrm + 0x40 : modrm);
  write_part(code, instruction, shape.modrm + 1U, widens ? end - 1 : end);
  if (widens)
    code.dword(static_cast<Word>(instruction.signed_at(end - 1, 1)) << shape.displacement_shift);
}

/// Computes the operand's address, including the program's gs base.
void write_address(Assembler& code, Register to, Register helper, const Instruction& instruction) {
  write_operand_address(code, to, instruction);
  if (!instruction.shape.uses_gs) return;
  code.load(helper, THREAD_PROGRAM_GS);
  code.add(to, helper);
}

/// Emits the instruction up to its ModRM byte, with the memory operand replaced by `rm`.
void write_head(Assembler& code, Instruction instruction, unsigned rm) {
  const Shape& shape = instruction.shape;
  for (unsigned offset = 0; shape.uses_gs && offset < shape.prefixes; ++offset) {
    std::uint8_t& prefix = instruction.bytes[offset];
    if (prefix == gs_prefix || prefix == fs_prefix || prefix == address_size_prefix) {
      prefix = ds_prefix;
    }
  }
  if (shape.extension == Extension::rex) instruction.bytes[instruction.extension_offset()] &= 0xfc;
  if (shape.extension == Extension::vex) instruction.bytes[instruction.extension_offset()] |= 0x60;
  code.copy(instruction.bytes, shape.modrm);
  code.bytes((instruction.bytes[shape.modrm] & 0x38U) | rm);
}

void write_immediate(Assembler& code, const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  write_part(code, instruction, shape.length - shape.immediate_size, shape.length);
}

/// Picks a free register that ModRM can name without another byte. There are six such registers,
/// and no instruction uses more than four.
Register take_unused(unsigned& used) {
  used |= 1U << rsp | 1U << rbp;
  const auto name = static_cast<Register>(__builtin_ctz(~used));
  used |= 1U << name;
  return name;
}

void write_through_register(FragmentWriter& code, const Instruction& instruction) {
  unsigned used = instruction.shape.registers;
  const Register base = take_unused(used);
  const Register helper = take_unused(used);
  instruction.shape.uses_gs ? code.spill(base, helper) : code.spill(base);
  write_address(code, base, helper, instruction);
  write_head(code, instruction, base);
  write_immediate(code, instruction);
  code.complete(instruction);
  instruction.shape.uses_gs ? code.unspill(base, helper) : code.unspill(base);
}

}  // namespace

void write_operand_address(Assembler& code, Register to, const Instruction& instruction) {
  if (instruction.shape.rip_relative) {
    code.move(to, instruction.operand_address());
    code.relocate(Relocation::address);
  } else {
    write_with_operand(code, 0x8d, to, instruction);
  }
}

void write_relocated(FragmentWriter& code, const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  if (shape.uses_gs) return write_through_register(code, instruction);
  const Address address = instruction.operand_address();
  if (within_reach(code, address)) {
    code.copy(instruction.bytes, shape.modrm + 1U);
    code.displacement(address, shape.immediate_size);
  } else if (fits_32_bits(address) && shape.length < Instruction::longest) {
    write_head(code, instruction, rsp);
    code.bytes(0x25);  // A SIB with no base and no index.
    code.dword(address);
  } else {
    return write_through_register(code, instruction);
  }
  write_immediate(code, instruction);
  code.complete(instruction);
}

void write_target_load(FragmentWriter& code, Register to, const Instruction& branch) {
  const Shape& shape = branch.shape;
  const bool near =
      shape.rip_relative && !shape.uses_gs && within_reach(code, branch.operand_address());
  const bool by_address = shape.uses_gs || (shape.rip_relative && !near);
  if (by_address) write_address(code, to, rcx, branch);
  if (!shape.uses_gs && branch.has_prefix(fs_prefix)) code.bytes(fs_prefix);
  if (by_address) {
    code.bytes(0x48 | (to >> 3) * 5, 0x8b, (to & 7) * 9);  // mov to, [to]
  } else if (near) {
    code.bytes(0x48 | (to >> 3) << 2, 0x8b, (to & 7) << 3 | 5);  // mov to, [rip + offset]
    code.displacement(branch.operand_address());
  } else {
    write_with_operand(code, 0x8b, to, branch);
  }
}

/// Uses a single store, because two halves could not be forwarded to the load of the return.
void push_return_address(FragmentWriter& code, const Instruction& call) {
  if (fits_32_bits(call.next())) {
    code.bytes(0x68);
    code.dword(call.next());
  } else {
    code.bytes(0xff, 0x35);
    code.dword(code.cache().add_literal(call.next()) - code.here() - 4);
    code.relocate(Relocation::literal);
  }
}

}  // namespace perftally::translator
