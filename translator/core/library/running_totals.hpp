// Running totals make a read cost the same in a program of any size.
//
// Adding up a thread's block counters takes longer the more blocks there are. So once a process
// reads often, each block also adds its events to a few totals in the Thread. The block counters
// remain the truth, and the totals are set from them again whenever they may have gone wrong.
#pragma once

#include "translator/abi/tally.hpp"
#include "translator/support/system.hpp"

namespace perftally::translator {

struct RunningTotals {
  /// Each total is split, so that an addition need not wait for that of the previous block.
  static constexpr unsigned parts = 8;

  Word of[exact_count][parts];
  /// A bit for each Event whose total is right. A signal clears them: it may have interrupted a
  /// block between its additions.
  unsigned valid_events;

  [[nodiscard]] bool can_give(unsigned events) const {
    return events != 0 && (events & ~valid_events) == 0;
  }

  [[nodiscard]] Word sum(Event event) const {
    Word total = 0;
#pragma GCC unroll 8
    for (const Word part : of[event]) total += part;
    return total;
  }
};

/// What a thread needs, besides its running totals, to answer its next read without the tools and
/// the lock. Translated code uses it too, to answer a Snapshot. See abi/request.hpp.
struct PreparedRead {
  /// The first word of a Snapshot of the prepared events, with all bits inverted. Whatever makes
  /// the rest out of date sets this to 0.
  Word inverted_header;
  Word corrections[exact_count];  ///< To be added to the running totals.
  Word work_elsewhere;
  char single_threaded;
};

}  // namespace perftally::translator
