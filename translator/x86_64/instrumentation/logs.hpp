// The format of each thread's two logs, one of memory accesses and one of branches. Translated code
// appends to them, and a tool replays them when one is full. That keeps the tool's work out of the
// code cache, where it would need the flags and many registers at every access.
//
// While the logs are on, r10 and r11 stay spilled throughout the code cache, except around the
// instructions that use them. r11 is a scratch register. r10 holds the cursors of both logs, since
// a cursor in memory would make each block wait for the previous one.
#pragma once

#include "translator/abi/tally.hpp"
#include "translator/x86_64/context.hpp"
#include "translator/x86_64/thread_layout.h"

namespace perftally::translator {

/// Where the logs lie, as offsets from the Thread. Each has an aligned window, so that a single bit
/// of its cursor means "full". A block tests that bit once, and may then overrun `size`.
struct Log {
  static constexpr Word size = 1 << 16;  ///< Smaller logs are slower: each replay has a fixed cost.
  static constexpr Word window = 4 * size;
  /// A record's tag, if any, lies this far after the record. See LogOptions::tag_of.
  static constexpr Word to_tag = window;

  static constexpr Word accesses =
      (THREAD_COUNTERS + slot_count * sizeof(Word) + window - 1) / window * window;
  static constexpr Word branches = accesses + 2 * window;
  static constexpr Word end = accesses + 4 * window;
};

/// Both cursors in one word. The low half is the access cursor. `bswap`, which changes no flag,
/// brings the branch cursor there instead.
struct Cursors {
  static constexpr Word empty = __builtin_bswap64(Log::branches) | Log::accesses;

  static Word accesses(Word cursors) { return static_cast<std::uint32_t>(cursors); }
  static Word branches(Word cursors) { return accesses(__builtin_bswap64(cursors)); }
  static bool are_full(Word cursors) {
    return (accesses(cursors) | branches(cursors)) % Log::window >= Log::size;
  }
  /// Undoes the swap, if a signal interrupted the code while the cursors were swapped.
  static Word upright(Word cursors) {
    return accesses(cursors) < Log::branches ? cursors : __builtin_bswap64(cursors);
  }
};

/// A record in the log of accesses: an address, whose top byte may be replaced by a mark.
struct AccessRecord {
  static constexpr std::uint8_t only_stores = 1;  ///< Set only with LogOptions::marks_stores.

  std::uint8_t address[7];
  std::uint8_t mark;
};

/// In the log of accesses, this precedes any record that is more than a plain address.
struct AccessHeader {
  enum Form : std::uint8_t {
    single,
    run,    ///< The record is followed by a word with the address at which the run ended.
    lanes,  ///< The record is followed by `words_per_vector` words of indices.
  };
  static constexpr unsigned words_per_vector = 8;
  /// Fills the rest of the header's word. No program uses such an address, even by mistake.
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
  bool by_rdi : 1;     ///< The run is a `rep` whose pointer is rdi, not rsi.
  std::uint8_t count;  ///< The number of lanes, or the bytes in each step of a run.
};

/// A record in the log of branches.
struct BranchRecord {
  static constexpr std::uint8_t indirect = 0x80;

  /// Hashes an address to one of `sites` values, a power of two.
  static std::uint32_t site_of(Address address, std::uint32_t sites) {
    return static_cast<std::uint32_t>(address * 0x9e3779b97f4a7c15 >> 40) & (sites - 1);
  }

  std::uint32_t site;
  std::uint8_t target[3];  ///< The target's low bytes, if `outcome` is `indirect`.
  std::uint8_t outcome;    ///< 1 if taken, 0 if not, or `indirect`.
};

}  // namespace perftally::translator
