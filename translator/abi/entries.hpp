// The translator knows no symbols, so it asks `stat` about each file before it translates any of
// it, and waits for the answer. Under --only-in that says where the function starts.
#pragma once

#include "translator/abi/block_description.hpp"

namespace perftally::translator {

/// A hash set, to which only `stat` adds.
struct LocationSet {
  static constexpr unsigned slot_bits = 14;
  static constexpr std::uint32_t slots = 1 << slot_bits;
  static constexpr std::uint32_t most = slots / 2;

  std::atomic<CodeLocation> places[slots];  ///< 0 is free.

  [[nodiscard]] bool contains(CodeLocation place) const {
    return place != 0 && places[slot_of(place)] == place;
  }
  void add(CodeLocation place) { places[slot_of(place)] = place; }

 private:
  [[nodiscard]] std::uint32_t slot_of(CodeLocation place) const {
    auto slot = static_cast<std::uint32_t>(place * 0x9e3779b97f4a7c15 >> (64 - slot_bits));
    for (std::uint32_t tries = 0; tries < slots; ++tries, slot = (slot + 1) % slots) {
      if (const CodeLocation found = places[slot]; found == 0 || found == place) break;
    }
    return slot;
  }
};

struct SymbolQueries {
  /// The last two are answers.
  enum State : std::uint8_t { unasked, asked, answered, not_elf };

  std::atomic<std::uint32_t> questions;
  std::atomic<std::uint32_t> answers;  ///< A futex.
  std::atomic<std::uint64_t> calls;    ///< By all threads, from outside the function.
  std::atomic<bool> started_outside;   ///< A thread or process was started outside it.
  std::atomic<bool> handed_off;        ///< Work may have crossed between inside and outside.
  std::atomic<bool> started_others;    ///< A call started a thread or a program.
  std::atomic<bool> was_suspended;     ///< A call that had seemed to end went on later.
  std::atomic<bool> ran_unsearched;    ///< Code whose file `stat` could not open.
  std::atomic<bool> reached_inlined;   ///< One of `inlined` has been translated.
  std::atomic<State> modules[AddressMap::most_modules];
  LocationSet starts;
  LocationSet inlined;  ///< Instructions of copies of the function in its callers.
};

}  // namespace perftally::translator
