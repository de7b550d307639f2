// Numbers the block descriptions of blocks, so that one has the same number in every thread and
// process.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "translator/abi/block_description.hpp"

namespace perftally::soft {

/// How often each block has run, by its number. A value may wrap below zero.
using Passes = std::vector<std::uint64_t>;

class BlockIndex {
 public:
  /// `marks` starts with the block's block description. False if that is not there, or is not of
  /// `weight`.
  [[nodiscard]] bool add(Passes& to, std::uint64_t passes, std::span<const std::uint16_t> marks,
                         const translator::BlockEvents& weight);
  /// As a block of one instruction.
  void add(Passes& to, const translator::InstructionCounter& single);

  /// For translator::for_each_instruction.
  [[nodiscard]] const std::uint16_t* block_description(std::size_t number) const {
    return &marks_[starts_[number]];
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;  ///< 0 if it is free.
    std::uint32_t number = 0;
  };
  std::uint64_t& passes_of(Passes& passes, std::span<const std::uint16_t> block_description);
  void grow();

  std::vector<std::uint16_t> marks_;
  std::vector<std::size_t> starts_{0};  ///< In `marks_`, and then their end.
  std::vector<Slot> slots_;             ///< Open addressing: a compiler has half a million blocks.
};

}  // namespace perftally::soft
