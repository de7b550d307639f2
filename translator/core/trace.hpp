// Chooses traces: the runs of instructions that are translated together.
#pragma once

#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// The program's code from one address on. A trace continues past conditional branches on their
/// fall-through side, which preserves the compiler's layout. It consists of blocks, each of which
/// is entered only at its top and has one counter.
struct Trace {
  static constexpr std::uint32_t most_instructions = 192;
  /// Keeps a block's event counts, and the offsets in its code check, within one byte each.
  static constexpr unsigned most_block_bytes = 112;

  Instruction instructions[most_instructions];
  std::uint32_t size;
  bool checked;  ///< Its bytes may change unseen, so each block checks them before it runs.
  const RseqDescriptor* section;  ///< Set if the trace is an rseq critical section. See rseq.hpp.
};

inline bool is_paired_call(const Shape& shape) {
  return process.pairs_returns &&
         (shape.kind == InstructionKind::call || shape.kind == InstructionKind::indirect_call);
}

/// Concatenates the instructions' bytes, and returns their size. May write 16 bytes beyond that.
inline unsigned copy_bytes(const Instruction* first, const Instruction* end, std::uint8_t* to) {
  unsigned size = 0;
  for (; first != end; size += first->shape.length, ++first)
    __builtin_memcpy(to + size, first->bytes, sizeof first->bytes);
  return size;
}

/// The trace that starts at `pc`, valid until the next call. If the first instruction cannot be
/// translated, the trace is empty and that instruction's `kind` says why.
const Trace& trace_from(const Locked& lock, Address pc);

}  // namespace perftally::translator
