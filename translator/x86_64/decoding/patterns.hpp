// Questions about the program's instructions whose answers depend on x86 encodings.
#pragma once

#include <span>

#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// Whether a fault handler could see the flags or register that the instruction would overwrite.
inline bool fault_would_show(const Shape& shape) {
  return shape.may_fault && process.handles_faults;
}
/// Whether the flags are dead just before the instruction, so that an `add` can count its block.
inline bool frees_flags(const Shape& shape) {
  return shape.overwrites_flags && !fault_would_show(shape);
}
/// Whether the register Shape::overwrites is dead just before the instruction.
inline bool frees_register(const Shape& shape) {
  return shape.overwrites != no_register && !fault_would_show(shape);
}

/// Whether the flags are dead before the first of these instructions.
bool flags_are_dead(std::span<const Instruction> code);

/// Makes those answer as if the program had a fault handler.
inline void assume_fault_handler(Shape& shape) {
  if (!shape.may_fault) return;
  shape.overwrites_flags = false;
  shape.overwrites = no_register;
}

/// Whether the instruction must start a trace, because the translator inspects the thread there.
inline bool must_come_first(const Shape& shape) {
  using enum InstructionKind;
  return shape.kind == legacy_call || shape.kind == read_counter || shape.kind == breakpoint ||
         shape.loads_gs || shape.loads_flags;
}

/// Whether a hot trace can hold the instruction.
inline bool can_be_hot(const Shape& shape) {
  using enum InstructionKind;
  const bool is_usual_branch = shape.kind >= conditional && shape.kind <= ret && shape.kind != loop;
  return (is_straight_line(shape.kind) || is_usual_branch) && !must_come_first(shape);
}
/// Whether a hot trace can go on after this indirect branch, behind a test of its target.
inline bool can_guard(const Instruction& branch) { return !branch.shape.uses_gs; }
/// Whether the instruction is a `nop` or `endbr64`, which need not be copied.
bool does_nothing(const Instruction& instruction);

/// Whether the block has a `pause`, or is a loop that only another thread's store can end.
bool is_spin_wait(std::span<const Instruction> block);
/// Whether the program has a plain return instruction at `pc`, which must be readable.
inline bool is_return_at(Address pc) { return *pointer<std::uint8_t>(pc) == 0xc3; }

}  // namespace perftally::translator
