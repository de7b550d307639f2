// What translated code writes down for the miss models: one log of accesses and one of branches
// for each thread. The models run over them when one is full. That keeps them out of the code
// cache, where they would need the flags and many registers at every access.
//
// While models are on, r10 and r11 are spilled throughout the code cache, but for the instructions
// that use them. r11 is then for scratch, and r10 holds both logs' cursors: one in memory would
// make each block wait for the one before.
#pragma once

#include "translator/abi/tally.hpp"
#include "translator/x86_64/context.hpp"
#include "translator/x86_64/thread_layout.h"

namespace perftally::translator {

/// These are offsets from gs. A log has an aligned window of its own, so that one bit of its
/// cursor says "full". A block looks at that once, and may write on past it.
struct Log {
  static constexpr Word size = 1 << 16;  ///< Smaller ones are slower: each turn has its price.
  static constexpr Word window = 4 * size;
  /// When counting by function, the CodeLocation of a record's instruction lies this far after it.
  static constexpr Word to_tag = window;

  static constexpr Word accesses =
      (THREAD_COUNTERS + slot_count * sizeof(Word) + window - 1) / window * window;
  static constexpr Word branches = accesses + 2 * window;
  static constexpr Word end = accesses + 4 * window;
};

/// The low half is that of the accesses. `bswap`, which changes no flag, makes it the branches'.
struct Cursors {
  static constexpr Word empty = __builtin_bswap64(Log::branches) | Log::accesses;

  static Word accesses(Word cursors) { return static_cast<std::uint32_t>(cursors); }
  static Word branches(Word cursors) { return accesses(__builtin_bswap64(cursors)); }
  static bool are_full(Word cursors) {
    return (accesses(cursors) | branches(cursors)) % Log::window >= Log::size;
  }
  /// For a signal, which may find them turned round.
  static Word upright(Word cursors) {
    return accesses(cursors) < Log::branches ? cursors : __builtin_bswap64(cursors);
  }
};

/// In the log of accesses: an address. Its top byte may have given way to a mark.
struct AccessRecord {
  static constexpr std::uint8_t only_stores = 1;  ///< Marked only while the TLB is modelled.

  std::uint8_t address[7];
  std::uint8_t mark;
};

/// In the log of accesses: the next record needs more than it can hold.
struct AccessHeader {
  enum Form : std::uint8_t {
    single,
    run,    ///< Another word follows it: where the instruction's pointer has got to.
    lanes,  ///< `words_per_vector` follow it, which hold the indices.
  };
  static constexpr unsigned words_per_vector = 8;
  /// Above it in its word. No program has such an address, even by mistake.
  static constexpr Word stamp = 0xffff'ffff'a5c3'0000;

  static constexpr Word run_size = 3 * sizeof(Word);

  static AccessHeader in(Word word) {
    AccessHeader header{};
    __builtin_memcpy(&header, &word, sizeof header);
    return header;
  }

  Form form : 2;
  Segment segment : 2;
  std::uint8_t scale_bits : 2;
  bool wide_indices : 1;
  bool by_rdi : 1;     ///< Of a `rep`. Else it is by rsi.
  std::uint8_t count;  ///< Of lanes, or of bytes in each step of a run.
};

/// In the log of branches.
struct BranchRecord {
  static constexpr std::uint8_t indirect = 0x80;

  /// Hashes an address to one of `sites` values, a power of two.
  static std::uint32_t site_of(Address address, std::uint32_t sites) {
    return static_cast<std::uint32_t>(address * 0x9e3779b97f4a7c15 >> 40) & (sites - 1);
  }

  std::uint32_t site;
  std::uint8_t target[3];  ///< The low bytes, if `indirect`.
  std::uint8_t outcome;    ///< 1 if taken, 0 if not, or `indirect`.
};

}  // namespace perftally::translator
