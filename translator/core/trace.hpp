// Chooses the instructions that are translated together.
#pragma once

#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// The program's code from one address on, past conditional branches that are not taken, so that
/// the compiler's layout survives. It is made of blocks, each of which is entered only at its top,
/// and has one counter.
struct Trace {
  static constexpr std::uint32_t most_instructions = 192;
  /// A block's BlockEvents fits in bytes, and so do the offsets in its check.
  static constexpr unsigned most_block_bytes = 112;

  Instruction instructions[most_instructions];
  std::uint32_t size;
  bool checked;  ///< Its bytes may change unseen, so each block checks them before it runs.
  const RseqDescriptor* section;  ///< If the trace is such a critical section. See rseq.hpp.
};

inline bool is_paired_call(const Shape& shape) {
  return process.pairs_returns &&
         (shape.kind == InstructionKind::call || shape.kind == InstructionKind::indirect_call);
}

/// Puts the instructions' bytes in a row, and returns how many those are. May write 16 more.
inline unsigned copy_bytes(const Instruction* first, const Instruction* end, std::uint8_t* to) {
  unsigned size = 0;
  for (; first != end; size += first->shape.length, ++first)
    __builtin_memcpy(to + size, first->bytes, sizeof first->bytes);
  return size;
}

/// Empty if the first instruction cannot be translated. Its `kind` then says why.
const Trace& trace_from(const Locked& lock, Address pc, Address stack);

}  // namespace perftally::translator
