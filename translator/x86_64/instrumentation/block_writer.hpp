// The emitting interface for tools: what a tool can add to the translation of one block.
//
// Tools name no register and no instruction. Their data lies in the Thread, and each `Word` below
// is an offset from it. The emitted code preserves all of the program's registers and flags.
#pragma once

#include <optional>
#include <span>

#include "translator/x86_64/increments.hpp"
#include "translator/x86_64/instrumentation/probes.hpp"

namespace perftally::translator {

class BlockWriter {
 public:
  BlockWriter(const Locked& held, FragmentWriter& code, std::span<const Instruction> body,
              BlockIndex block)
      : lock{held}, instructions{body}, index{block}, code_{code} {}

  const Locked& lock;
  const std::span<const Instruction> instructions;
  const BlockIndex index;

  [[nodiscard]] Address pc() const { return instructions.front().pc; }
  [[nodiscard]] BlockEvents events() const {
    BlockEvents sum{};
    for (const Instruction& instruction : instructions) sum.add(instruction.shape.events);
    return sum;
  }

  // Options, which tools set in hooks::on_block().

  /// Increments the block's entry in Thread::counters(), wherever in the block that is cheapest.
  bool needs_increment = false;
  bool wants_instructions = false;  ///< Calls hooks::before_instruction().
  LogOptions logs{};                ///< Only while Process::fills_logs.

  // These emit code at the current position. An exit calls hooks::on_tool_exit(), and the thread
  // then starts the block again.

  void store(Word field, std::uint32_t value) { code_.store_dword(field, value); }
  /// Use instead of `needs_increment`. Increments the counter `bias` bytes after the block's. If
  /// `exit` is given, takes it instead whenever `bias` is not 0.
  void increment_with_bias(Word bias, std::optional<Exit::Reason> exit);
  /// Takes `exit` if `countdown` is negative or `force` is not 0. Otherwise subtracts `amount`.
  void count_down(Word countdown, Word force, Word amount, Exit::Reason exit);
  /// Takes `exit` if the 32-bit `permit` is 0. Otherwise clears it.
  void exit_unless_permitted(Word permit, Exit::Reason exit);
  /// Only in hooks::after_indirect_branch(): sends the branch to hooks::on_indirect_branch() if
  /// the stack pointer is above `limit`.
  void dispatch_if_stack_above(Word limit);

 private:
  FragmentWriter& code_;
};

}  // namespace perftally::translator
