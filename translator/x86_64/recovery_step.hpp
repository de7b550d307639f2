// The records that map an address in the code cache back to the program's state.
#pragma once

#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// Describes a short run of translated code. Throughout the run, the program keeps the state from
/// the start of the run. `completes`, `advance` and `effect` say what has happened by its end.
struct RecoveryStep {
  enum Effect : std::uint8_t {
    none,
    counts,       ///< The next block's counter has gone up.
    goes_to,      ///< The program is at the address stored in the next two steps.
    owes,         ///< The next two steps hold Progress::owed_block and Progress::owed.
    goes_to_r11,  ///< The program is at the address in r11.
    reads_early,  ///< The step is a comparison that the program does not make. See guards.hpp.
    logs_branch,  ///< The log holds a record of a conditional branch that is still to come.
    // These two apply during the step: a `rep` has one or two unfinished records at the log cursor.
    in_one_run,
    in_two_runs,
  };

  std::uint8_t size;
  std::uint8_t spilled;  ///< The registers whose true values are in the Thread during the step.
  Events completes : exact_count;
  bool has_cursors : 1;      ///< r10 is spilled, and holds the log cursors. See logs.hpp.
  bool has_flags_in_ax : 1;  ///< See Assembler::copy_flags_to_ax().
  std::uint8_t advance : 4;
  std::uint8_t effect : 4;

  [[nodiscard]] bool has_operand() const { return effect == goes_to || effect == owes; }

  /// Only r11 and the low eight registers are ever spilled. rsp never is, so r11 takes its bit.
  static constexpr std::uint8_t bit_of(Register name) {
    return static_cast<std::uint8_t>(1U << (name == r11 ? rsp : name));
  }
  static constexpr Register register_at(unsigned index) {
    return index == rsp ? r11 : static_cast<Register>(index);
  }
};
static_assert(sizeof(RecoveryStep) * 2 == sizeof(Address));

}  // namespace perftally::translator
