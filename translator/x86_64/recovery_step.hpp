// How to get from an address in the code cache back to the program's state.
#pragma once

#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// Describes a stretch of translated code. Anywhere within it, the program is where it was at the
/// start of the stretch; the rest of the RecoveryStep says what has happened once it is left.
struct RecoveryStep {
  enum Effect : std::uint8_t {
    none,
    takes_back,   ///< `completes` is what has not been done after all.
    counts,       ///< The next block's counter has gone up.
    goes_to,      ///< The program is at the address that fills the next two Steps.
    goes_to_r11,  ///< The program is at the address in r11.
    // These two are of the stretch itself: a `rep` has so many unfinished runs at the log's cursor.
    in_one_run,
    in_two_runs,
  };

  std::uint8_t size;
  std::uint8_t spilled;  ///< Within it, the registers whose true values are in the Thread.
  Events completes : exact_count;
  bool has_cursors : 1;  ///< In r10, which is spilled. See logs.hpp.
  std::uint8_t : 0;
  std::uint8_t advance : 4;
  std::uint8_t effect : 4;

  /// In `spilled`: we have put a word on the stack.
  static constexpr std::uint8_t extra_word = 1 << rbp;

  /// Only r11 and the low registers are ever spilled, and never rsp or rbp.
  static constexpr std::uint8_t bit_of(Register name) {
    return static_cast<std::uint8_t>(1U << (name == r11 ? rsp : name));
  }
  static constexpr Register register_at(unsigned index) {
    return index == rsp ? r11 : static_cast<Register>(index);
  }
};
static_assert(sizeof(RecoveryStep) * 2 == sizeof(Address));

}  // namespace perftally::translator
