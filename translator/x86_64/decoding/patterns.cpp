#include "translator/x86_64/decoding/patterns.hpp"

namespace perftally::translator {
namespace {

bool is_pause(const Instruction& instruction) {
  return instruction.bytes[0] == 0xf3 && instruction.bytes[1] == 0x90;
}

bool only_compares(const Instruction& instruction) {
  const std::uint8_t opcode = instruction.bytes[instruction.shape.prefixes];
  const unsigned extension = instruction.bytes[instruction.shape.modrm] >> 3 & 7U;
  return (opcode >= 0x38 && opcode <= 0x3d) || (opcode | 1) == 0x85 || (opcode | 1) == 0xa9 ||
         ((opcode & 0xfc) == 0x80 && extension == 7) || ((opcode | 1) == 0xf7 && extension == 0);
}

/// A `mov` from memory, to a register that is no part of the address.
bool only_reloads(const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  const std::uint8_t* opcode = instruction.bytes + shape.prefixes;
  const bool moves = (*opcode | 1) == 0x8b || (*opcode == 0x0f && (opcode[1] & 0xf6) == 0xb6);
  if (!moves || (shape.events & bit(loads)) == 0) return false;
  if (shape.rip_relative) return true;
  const unsigned rex = shape.extension == Extension::rex ? opcode[-1] : 0U;
  const unsigned modrm = instruction.bytes[shape.modrm];
  const unsigned sib = instruction.bytes[shape.modrm + 1];
  const unsigned to = (modrm >> 3 & 7) | (rex & 4) << 1;
  const bool has_sib = (modrm & 7) == rsp;
  return to != (((has_sib ? sib : modrm) & 7) | (rex & 1) << 3) &&
         (!has_sib || to != ((sib >> 3 & 7) | (rex & 2) << 2));
}

}  // namespace

bool flags_are_dead(std::span<const Instruction> code) {
  for (const Instruction& instruction : code) {
    const Shape& shape = instruction.shape;
    if (frees_flags(shape)) return true;
    // A fault handler would see the flags, and only some instructions are known not to fault.
    if (shape.reads_flags || (process.handles_faults && !frees_register(shape))) break;
  }
  return false;
}

bool does_nothing(const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  const std::uint8_t* opcode = instruction.bytes + shape.prefixes;
  if (*opcode == 0x90)
    return shape.prefixes == (instruction.bytes[0] == operand_size_prefix ? 1 : 0);
  const bool is_endbr = opcode[1] == 0x1e && opcode[2] == 0xfa;
  return *opcode == 0x0f && ((opcode[1] == 0x1f && (opcode[2] & 0x38) == 0) || is_endbr);
}

bool is_spin_wait(std::span<const Instruction> block) {
  const Instruction& last = block.back();
  bool polls = last.shape.kind == InstructionKind::conditional && last.target() == block.front().pc;
  unsigned reads = 0;
  for (const Instruction& instruction : block) {
    if (is_pause(instruction)) return true;
    if (!polls || &instruction == &last) continue;
    reads += instruction.shape.events >> loads & 1U;
    polls = only_compares(instruction) || only_reloads(instruction);
  }
  return polls && reads == 1;
}

}  // namespace perftally::translator
