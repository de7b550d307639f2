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
  /// The most instructions in a block of a hot trace.
  static constexpr std::uint32_t most_hot_block = 112;

  Instruction instructions[most_instructions];
  std::uint32_t size;
  Address end;   ///< Where the program goes on after the last instruction, if that is known.
  bool is_hot;   ///< See hot/hot_trace.hpp.
  bool checked;  ///< Its bytes may change unseen, so each block checks them before it runs.
  const RseqDescriptor* section;  ///< Set if the trace is an rseq critical section. See rseq.hpp.

  /// Where the trace goes on after one of its instructions.
  [[nodiscard]] Address successor(const Instruction& instruction) const {
    return &instruction + 1 != instructions + size ? (&instruction)[1].pc : end;
  }
};

/// Concatenates the instructions' bytes, and returns their size. May write 16 bytes beyond that.
inline unsigned copy_bytes(const Instruction* first, const Instruction* end, std::uint8_t* to) {
  unsigned size = 0;
  for (; first != end; size += first->shape.length, ++first)
    __builtin_memcpy(to + size, first->bytes, sizeof first->bytes);
  return size;
}

/// Room for one trace.
Trace& trace_buffer(const Locked& lock);

/// The trace that starts at `pc`, valid until the next call. If the first instruction cannot be
/// translated, the trace is empty and that instruction's `kind` says why.
const Trace& trace_from(const Locked& lock, Address pc);

}  // namespace perftally::translator
