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

/// Where the logs lie, as offsets from the Thread. Each has an aligned window, so that a few bits
/// of its cursor mean "full". Not every block tests those bits, so a log may overrun its size.
struct Log {
  static constexpr Word window = 1 << 18;
  static constexpr Word access_size = 1 << 17;  ///< Each replay has to warm the real caches again.
  static constexpr Word branch_size = 1 << 16;
  /// Code that only moves forward within an aligned stretch of this size tests for no room.
  static constexpr Word unchecked_code = 1 << 12;

  /// The log of accesses grows upwards from here.
  static constexpr Word accesses =
      (THREAD_COUNTERS + slot_count * sizeof(Word) + window - 1) / window * window;
  /// An access's tag, if any, lies this far after its record. See LogOptions::tag_of.
  static constexpr Word to_tag = window;

  /// The log of branches grows downwards from here.
  static constexpr Word branches = accesses + 2 * window + branch_size;
  /// Holds Cursors::full, which is too wide for an immediate operand.
  static constexpr Word full_mask = branches;
  static constexpr Word scratch = full_mask + sizeof(Word);
  static constexpr Word end = accesses + 4 * window;
  /// The tag of the branch record at `offset`, which is half as long as a tag.
  static constexpr Word branch_tag(Word offset) { return end - 2 * (branches - offset); }
};

/// Both cursors in one word, so that one `lea` can move both. Bits 0 to 30 hold half the offset of
/// the next access record: the 32-bit address `[r10d + r10d]` drops the rest. The bits above hold a
/// quarter of the offset of the newest branch record. That log grows downwards because a 32-bit
/// displacement can be -2^31, but not 2^31.
struct Cursors {
  static constexpr unsigned branch_shift = 29;
  static constexpr Word empty = Log::branches << branch_shift | Log::accesses / 2;
  static constexpr Word accesses_full = (Log::window - Log::access_size) / 2;
  static constexpr Word full = Log::window / 2 << branch_shift | accesses_full;

  /// What to add for new records of so many bytes.
  static constexpr Word step(Word access_bytes, Word branch_bytes = 0) {
    return access_bytes / 2 - (branch_bytes << branch_shift);
  }
  static Word accesses(Word cursors) { return static_cast<std::uint32_t>(2 * cursors); }
  static Word branches(Word cursors) { return cursors >> branch_shift; }
  static bool are_full(Word cursors) { return (cursors & full) != 0; }
};

/// A record in the log of accesses: an address, whose top byte may be replaced by a mark.
struct AccessRecord {
  static constexpr std::uint8_t only_stores = 1;  ///< Set only with LogOptions::marks_stores.

  static constexpr Word as_store(Address at) { return at << 8 >> 8 | Word{only_stores} << 56; }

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

/// A record in the log of branches: a Kind in the top byte, and the branch's site below it. An
/// indirect branch has a second record, which holds the low bytes of its target instead.
struct BranchRecord {
  enum Kind : std::uint8_t { not_taken = 2, taken = 3, indirect = 128 };
  static constexpr Word kind_offset = 3;

  /// Hashes an address to one of `sites` values, a power of two.
  static std::uint32_t site_of(Address address, std::uint32_t sites) {
    return static_cast<std::uint32_t>(address * 0x9e3779b97f4a7c15 >> 40) & (sites - 1);
  }

  std::uint32_t value : 24;
  Kind kind : 8;
};

}  // namespace perftally::translator
