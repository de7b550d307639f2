// What the ledger also holds under `stat --by function`: where in the program each count arose.
// The translator knows no symbols. It lists each block's instructions, and `stat` shares the
// block's passes out among the functions that those lie in.
//
// Chunks are then claimed `chunks_per_claim` at a time. The first two groups are the AddressMap,
// and a table's group goes on with its BlockDescriptions.
#pragma once

#include <atomic>

#include "translator/abi/tally.hpp"

namespace perftally::translator {

inline constexpr std::uint32_t chunks_per_claim = 4;
inline constexpr std::uint32_t address_map_chunks = 2 * chunks_per_claim;

/// A Module's index, and a position in it. It means the same in every process, and for ever.
using CodeLocation = std::uint64_t;
inline constexpr unsigned position_bits = 48;
constexpr std::uint32_t module_at(CodeLocation place) {
  return static_cast<std::uint32_t>(place >> position_bits);
}
constexpr std::uint64_t position_at(CodeLocation place) {
  return place % (CodeLocation{1} << position_bits);
}

/// What code was mapped from. Module 0 stands for all that could not be looked up.
struct Module {
  /// Tells a file from one that has since taken its name. All is 0 if there is no such file.
  struct Stamp {
    std::uint64_t inode;
    std::int64_t size;
    std::int64_t seconds;
    std::int64_t nanoseconds;

    template <class Status>
    static Stamp of(const Status& file) {
      return {file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
    }
    friend bool operator==(const Stamp&, const Stamp&) = default;
  };

  Stamp stamp;
  std::uint32_t path;  ///< Where it starts in AddressMap::text. As /proc/PID/maps has it.
  std::uint32_t next;  ///< In its hash bucket.

  // The rest is 0 for a file or the vDSO, where a position is an offset. Otherwise the code may be
  // generated, and a position is an address or stands for a JitWindow.
  std::uint64_t bias;  ///< An address less this is an offset in `file`.
  std::uint32_t file;  ///< The Module of the file that the code lies in, if any.
  std::uint32_t generator;
  bool inherited;  ///< The memory was executable when the process was forked.
};

/// A point in a process's life, in the terms of its perf map and its jitdump.
struct JitTime {
  static constexpr std::uint64_t no_map = ~std::uint64_t{0};

  std::uint64_t time_ns;  ///< CLOCK_MONOTONIC. 0 without a jitdump.
  std::uint64_t map_size;

  friend bool operator==(const JitTime&, const JitTime&) = default;
};

/// A process, from its fork or exec to its next exec, that may have generated code.
struct JitProcess {
  JitTime fork;          ///< In the parent's terms.
  std::uint32_t parent;  ///< 0 unless that, or an ancestor, named its code.
  std::int32_t pid;
  std::uint32_t jitdumps[4];  ///< Where their paths start in AddressMap::text.
};

/// When code in a window of 64 KiB was translated. A runtime puts new functions at old addresses,
/// so an address alone does not tell which ran.
struct JitWindow {
  static constexpr unsigned window_bits = 16;
  /// Marks a position that holds a JitWindow's index and an offset in its window.
  static constexpr std::uint64_t flag = std::uint64_t{1} << (position_bits - 1);

  JitTime moment;
  std::uint64_t window;  ///< An address without its low bits.

  static constexpr std::uint64_t position(std::uint64_t index, std::uint64_t address) {
    return flag | index << window_bits | address % (1 << window_bits);
  }
  static constexpr std::uint64_t index_at(std::uint64_t position) {
    return position % flag >> window_bits;
  }
  [[nodiscard]] constexpr std::uint64_t address_at(std::uint64_t position) const {
    return window << window_bits | position % (1 << window_bits);
  }
  friend bool operator==(const JitWindow&, const JitWindow&) = default;
};

/// Passes through one instruction that no block's counter has, or that one has too many; or its
/// misses.
struct InstructionCounter {
  std::uint64_t passes;  ///< Wraps below zero. It first moves once the rest is written.
  CodeLocation place;
  std::uint32_t next;  ///< In its hash bucket.
  std::uint16_t events;
};

/// Shared by all processes, which only add to it. Index 0 of each array is never given out.
struct AddressMap {
  static constexpr std::uint32_t most_modules = 1 << 16;
  static constexpr std::uint32_t most_sightings = 700'000;
  static constexpr std::uint32_t most_singles = 1 << 19;
  /// The first ones, by their events. They take the rest once all others are used.
  static constexpr std::uint32_t placeless_singles = 1 << event_count;
  static constexpr std::uint32_t text_size = 4 << 20;
  static constexpr unsigned bucket_bits = 16;

  std::atomic<std::uint32_t> last_module;
  std::atomic<std::uint32_t> singles_used;  ///< Besides the placeless ones.
  std::atomic<std::uint32_t> last_text;
  std::atomic<std::uint32_t> buckets[1 << bucket_bits];
  std::atomic<std::uint32_t> last_generator;
  std::atomic<std::uint32_t> last_sighting;
  std::atomic<std::uint32_t> module_buckets[1 << bucket_bits];
  Module modules[most_modules];
  JitProcess generators[most_modules];
  JitWindow sightings[most_sightings];
  InstructionCounter singles[most_singles];
  char text[text_size];
};

/// A block description is a list of these: one for each instruction of a block, and then `end`.
struct DescriptionWord {
  static constexpr std::uint16_t end = 0;
  static constexpr std::uint16_t go_to =
      1;  ///< The next four hold the next instruction's CodeLocation.
  static constexpr std::size_t per_place = sizeof(CodeLocation) / sizeof end;
  /// No block description is longer: a block has at most 112 instructions, and each may be
  /// somewhere else.
  static constexpr std::uint32_t most_per_block = 128 * (2 + per_place);

  static constexpr std::uint16_t of(unsigned length, unsigned events) {
    return static_cast<std::uint16_t>(0x8000 | events << 4 | length);
  }
  static constexpr unsigned all_events = (1 << event_count) - 1;
};

/// Passes each instruction's place and events to `visit`. Returns what follows the block
/// description.
template <class Visitor>
const std::uint16_t* for_each_instruction(const std::uint16_t* mark, Visitor visit) {
  for (CodeLocation place = 0; *mark != DescriptionWord::end; ++mark) {
    if (*mark == DescriptionWord::go_to) {
      __builtin_memcpy(&place, mark + 1, sizeof place);
      mark += DescriptionWord::per_place;
    } else {
      visit(place, *mark >> 4 & DescriptionWord::all_events);
      place += *mark & 15U;
    }
  }
  return mark + 1;
}

/// Like a weight, a block's block description is written before its counter first moves.
struct BlockDescriptions {
  static constexpr std::uint32_t most_marks = 10 * slot_count;

  std::uint32_t first_mark[slot_count];
  std::uint16_t marks[most_marks];
};

}  // namespace perftally::translator
