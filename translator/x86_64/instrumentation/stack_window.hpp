// Decides which of a block's stack accesses need not be logged. They are nearly half of all
// accesses, and they come in clusters, so one logged access stands for all within a cache line's
// distance.
#pragma once

#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

class StackWindow {
 public:
  explicit StackWindow(unsigned line_size) : line_size_{line_size} {}
  /// Call it for each instruction of the block in order. True if the instruction accesses only the
  /// stack, close to the last access that was logged.
  bool covers(const Instruction& instruction) {
    const Shape& shape = instruction.shape;
    const Access& access = shape.accesses[0];
    const bool is_word = access.size != 0 && access.size <= sizeof(Word) &&
                         shape.accesses[1].size == 0 && access.segment == Segment::flat;
    const std::uint8_t opcode = instruction.bytes[shape.prefixes];
    const bool names_rsp = (opcode & 7) == rsp && (instruction.extension_bits() & 1) == 0;
    const bool pushes_or_pops = (opcode & 0xf0) == 0x50 && !names_rsp;
    if (is_word && access.base == rsp && access.size == sizeof(Word) &&
        (pushes_or_pops || shape.kind == InstructionKind::call ||
         shape.kind == InstructionKind::ret)) {
      pointer_ += access.only_stores ? -8 : 8;
      return is_near(access.only_stores ? pointer_ : pointer_ - 8);
    }
    const bool covered =
        is_word && is_off_rsp(instruction) && is_near(pointer_ + displacement(instruction));
    if ((shape.registers & set_with(rsp)) != 0)
      *this = StackWindow{line_size_};  // The stack pointer may have moved.
    return covered;
  }

 private:
  static bool is_off_rsp(const Instruction& instruction) {
    const std::uint8_t* modrm = instruction.bytes + instruction.shape.modrm;
    return instruction.shape.accesses[0].base == Access::by_modrm && (modrm[0] & 7) == rsp &&
           modrm[1] == 0x24 && instruction.extension_bits() == 0;
  }

  static std::int64_t displacement(const Instruction& instruction) {
    const Shape& shape = instruction.shape;
    const unsigned mod = instruction.bytes[shape.modrm] >> 6;
    if (mod == 0) return 0;
    return instruction.signed_at(shape.modrm + 2U, mod == 1 ? 1 : 4) << shape.displacement_shift;
  }

  bool is_near(std::int64_t offset) {
    const std::int64_t reach = line_size_;
    if (offset > logged_ - reach && offset < logged_ + reach) return true;
    logged_ = offset;
    return false;
  }

  unsigned line_size_;
  // These are relative to the stack pointer at the start of the window.
  std::int64_t pointer_ = 0;
  std::int64_t logged_ = std::int64_t{1} << 40;
};

}  // namespace perftally::translator
