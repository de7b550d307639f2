// The translator's questions to `stat` about symbols. The translator knows no symbols, so before it
// translates code from a file, it asks `stat` about the file and waits. Under --only-in, the answer
// says where the function starts.
#pragma once

#include "translator/abi/block_description.hpp"

namespace perftally::translator {

/// A hash set of code locations. Only `stat` adds to it.
struct LocationSet {
  static constexpr unsigned slot_bits = 14;
  static constexpr std::uint32_t slots = 1 << slot_bits;
  static constexpr std::uint32_t most = slots / 2;

  std::atomic<CodeLocation> locations[slots];  ///< 0 marks a free slot.

  [[nodiscard]] bool contains(CodeLocation location) const {
    return location != 0 && locations[slot_of(location)] == location;
  }
  void add(CodeLocation location) { locations[slot_of(location)] = location; }

 private:
  [[nodiscard]] std::uint32_t slot_of(CodeLocation location) const {
    auto slot = static_cast<std::uint32_t>(location * 0x9e3779b97f4a7c15 >> (64 - slot_bits));
    for (std::uint32_t tries = 0; tries < slots; ++tries, slot = (slot + 1) % slots) {
      if (const CodeLocation found = locations[slot]; found == 0 || found == location) break;
    }
    return slot;
  }
};

struct SymbolQueries {
  /// The state of the question about one module. `stat` sets the last two.
  enum State : std::uint8_t { unasked, asked, answered, not_elf };

  std::atomic<std::uint32_t> questions;
  std::atomic<std::uint32_t> answers;  ///< A futex.
  std::atomic<std::uint64_t> calls;    ///< Calls of the --only-in function from outside it.
  std::atomic<bool> started_outside;   ///< Code outside the function started a thread or process.
  std::atomic<bool> handed_off;        ///< Work may have been handed into or out of the function.
  std::atomic<bool> started_others;    ///< The function started a thread or a program.
  std::atomic<bool> was_suspended;  ///< A call seemed to end, but went on later, as in a coroutine.
  std::atomic<bool> ran_unsearched;   ///< Code ran from a file that `stat` could not open.
  std::atomic<bool> reached_inlined;  ///< An instruction in `inlined` has been translated.
  std::atomic<State> modules[AddressMap::most_modules];
  LocationSet starts;
  LocationSet inlined;  ///< The instructions of the function's inlined copies.
};

}  // namespace perftally::translator
