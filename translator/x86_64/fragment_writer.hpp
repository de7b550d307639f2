// An Assembler for one fragment of the code cache. It also records the RecoverySteps from which a
// signal handler reconstructs the program's state. A step describes the code written since the
// previous step ended.
#pragma once

#include "translator/core/code_cache.hpp"

namespace perftally::translator {

class FragmentWriter : public Assembler {
 public:
  explicit FragmentWriter(CodeCache& cache, bool is_hot = false)
      : Assembler{cache.begin_fragment(is_hot)}, cache_{cache}, step_start_{here()} {
    last_relocations.start(here());
    if (logs_) assume_spilled(r11);
  }

  /// Ends a step that completes none of the program's instructions.
  void mark(RecoveryStep::Effect effect = RecoveryStep::none) { end_step(0, 0, effect); }

  /// Ends a step that completes an instruction.
  void complete(const Instruction& instruction, RecoveryStep::Effect effect = RecoveryStep::none) {
    end_step(instruction.shape.events, instruction.shape.length, effect);
    last_completion_ = here();
  }
  [[nodiscard]] Address last_completion() const { return last_completion_; }

  /// Ends a step after which `events` have happened and the program's next instruction is at `pc`.
  void arrive(Address pc, Events events = 0) {
    end_step(events, 0, RecoveryStep::goes_to);
    add_operand(pc);
  }

  /// Says that the code up to the next `counts` step has yet to add `amount` to a block's counter.
  void owe(BlockIndex block, std::int32_t amount) {
    mark(RecoveryStep::owes);
    add_operand(block | Word{static_cast<std::uint32_t>(amount)} << 32);
  }

  [[nodiscard]] CodeCache& cache() const { return cache_; }

  template <class... Registers>
  void spill(Registers... names) {
    ((stays_spilled(names) ? void() : store(spill_slot(names), names)), ...);
    mark();
    assume_spilled(names...);
  }

  template <class... Registers>
  void assume_spilled(Registers... names) {
    ((spilled_ |= RecoveryStep::bit_of(names)), ...);
  }

  template <class... Registers>
  void unspill(Registers... names) {
    ((stays_spilled(names) ? void() : load(names, spill_slot(names))), ...);
    mark();
    ((stays_spilled(names) ? void() : assume_restored(names)), ...);
  }

  /// Ends a step after which r10 or r11 holds the program's value (`lent`), or the translator's
  /// again. The translator keeps both registers while it logs accesses and branches: see logs.hpp.
  void mark_lent(Register name, bool lent) {
    mark();
    if (name == r10) {
      has_cursors_ = !lent;
    } else {
      lent ? assume_restored(name) : assume_spilled(name);
    }
  }

  /// Ends a step after which the program's status flags are in ax, or in their own register again.
  void mark_flags_in_ax(bool in_ax) {
    mark();
    has_flags_in_ax_ = in_ax;
  }

  template <class... Bytes>
  void exit(Exit::Reason reason, Address target, Bytes... opcode) {
    cache_.add_exit(reason, target, patchable(opcode...));
  }

  void exit_unless_rcx_is_zero(Exit::Reason reason, Address target) {
    const Address is_zero = skip(0xe3);  // jrcxz
    exit(reason, target, 0xe9);
    land(is_zero);
  }

  /// Sends an indirect branch, whose target is in r11, through the dispatcher.
  void dispatch_unless_rcx_is_zero() {
    const Address is_zero = skip(0xe3);  // jrcxz
    jump_near(cache_.branch_table().miss());
    land(is_zero);
  }

  void finish() {
    mark();
    cache_.end_fragment(here());
  }

 private:
  [[nodiscard]] bool stays_spilled(Register name) const { return logs_ && name == r11; }
  void assume_restored(Register name) {
    spilled_ &= static_cast<std::uint8_t>(~RecoveryStep::bit_of(name));
  }

  void add_operand(Word operand) {
    RecoveryStep halves[2];
    __builtin_memcpy(halves, &operand, sizeof operand);
    for (const RecoveryStep half : halves) cache_.add_step(half);
  }

  void end_step(Events events, unsigned advance, RecoveryStep::Effect effect) {
    cache_.add_step({.size = static_cast<std::uint8_t>(here() - step_start_),
                     .spilled = spilled_,
                     .completes = static_cast<Events>(events & ((1U << exact_count) - 1)),
                     .has_cursors = has_cursors_,
                     .has_flags_in_ax = has_flags_in_ax_,
                     .advance = static_cast<std::uint8_t>(advance & 15),
                     .effect = static_cast<std::uint8_t>(effect & 15)});
    step_start_ = here();
  }

  CodeCache& cache_;
  Address step_start_;
  Address last_completion_ = 0;
  std::uint8_t spilled_ = 0;
  const bool logs_ = process.fills_logs;
  bool has_cursors_ = logs_;
  bool has_flags_in_ax_ = false;
};

}  // namespace perftally::translator
