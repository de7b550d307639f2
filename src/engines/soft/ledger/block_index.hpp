// Gives each distinct block description a number, so that a block has the same number in every
// thread and process and its counts can be merged.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "translator/abi/block_description.hpp"

namespace perftally::soft {

/// How often each block has run, by its number. A value may wrap below zero.
using BlockRunCounts = std::vector<std::uint64_t>;

class BlockIndex {
 public:
  /// Adds `passes` executions to the block whose description starts `marks`. False if the
  /// description is incomplete, or its events do not add up to `weight`.
  [[nodiscard]] bool add(BlockRunCounts& to, std::uint64_t passes,
                         std::span<const std::uint16_t> marks,
                         const translator::BlockEvents& weight);
  /// Adds the counter of a single instruction, as if that instruction were a block.
  void add(BlockRunCounts& to, const translator::InstructionCounter& single);

  /// The encoded description of a block, for translator::for_each_instruction.
  [[nodiscard]] const std::uint16_t* block_description(std::size_t number) const {
    return &marks_[starts_[number]];
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;  ///< 0 marks a free slot.
    std::uint32_t number = 0;
  };
  std::uint64_t& passes_of(BlockRunCounts& passes, std::span<const std::uint16_t> description);
  void grow();

  std::vector<std::uint16_t> marks_;
  std::vector<std::size_t> starts_{0};  ///< Each block's offset in `marks_`, then its size.
  /// A hash table with open addressing, for speed: a compiler has half a million blocks.
  std::vector<Slot> slots_;
};

}  // namespace perftally::soft
