// Emits the side exits of hot traces: jumps out of the middle of a block. See SideExit.
#pragma once

#include <bit>
#include <optional>

#include "translator/core/trace.hpp"
#include "translator/x86_64/instrumentation/block_writer.hpp"

namespace perftally::translator {

/// The exits of one fragment.
class SideExits {
 public:
  /// Make it before the trace's first block.
  SideExits(FragmentWriter& code, const Trace& trace);

  /// Leaves `block` for `target`, with the instructions before `rest` done. This is an ordinary
  /// exit if the block's counter is right as it stands.
  template <class... Bytes>
  void write(const BlockWriter& block, const Instruction* rest, Address target, Bytes... opcode) {
    const std::optional<SideExit> exit = plan(block, rest, target);
    code_.exit(exit ? Exit::side_exit : Exit::branch, exit ? std::bit_cast<Address>(*exit) : target,
               opcode...);
  }

  /// Call it after the trace's last block, since recovery expects those to be numbered in a row.
  void add_blocks(const Locked& lock);

 private:
  std::optional<SideExit> plan(const BlockWriter& block, const Instruction* rest, Address target);

  FragmentWriter& code_;
  BlockIndex first_block_;
  std::uint32_t count_ = 0;
};

/// Emits the code that counts a side exit and goes on to its target, and links the exit to it.
void emit_side_exit(const Locked& lock, std::uint32_t exit);

}  // namespace perftally::translator
