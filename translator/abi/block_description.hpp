// The part of the ledger that says where in the program each count arose, for `stat --by function`.
// The translator knows no symbols. It lists the instructions of each block, and `stat` divides the
// block's count among the functions that contain them.
//
// In this mode, chunks are claimed in groups of `chunks_per_claim`. The first two groups hold the
// AddressMap. A group that starts with a table (see ledger.hpp) holds BlockDescriptions after it.
#pragma once

#include <atomic>

#include "translator/abi/tally.hpp"

namespace perftally::translator {

inline constexpr std::uint32_t chunks_per_claim = 4;
inline constexpr std::uint32_t address_map_chunks = 2 * chunks_per_claim;

/// A Module's index, and a position in that module. Unlike an address, it has the same meaning in
/// every process and at all times.
using CodeLocation = std::uint64_t;
inline constexpr unsigned position_bits = 48;
constexpr std::uint32_t module_at(CodeLocation location) {
  return static_cast<std::uint32_t>(location >> position_bits);
}
constexpr std::uint64_t position_at(CodeLocation location) {
  return location % (CodeLocation{1} << position_bits);
}

/// A file or memory region that holds code. Module 0 stands for all code of unknown origin.
struct Module {
  /// Tells a file from a later one with the same path. All zeros if there is no such file.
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
  std::uint32_t path;  ///< The offset in AddressMap::text of the path that /proc/PID/maps shows.
  std::uint32_t next;  ///< The next module in the hash bucket.

  // The remaining fields are 0 for a file or the vDSO, where a position is a file offset. Other
  // code may be generated. Its positions are addresses, or refer to a JitWindow.
  std::uint64_t bias;  ///< An address minus this is the offset in `file`.
  std::uint32_t file;  ///< The Module of the file that the code lies in, if any.
  std::uint32_t jit_process;
  bool inherited;  ///< The memory was executable when the process was forked.
};

/// A point in time, as a timestamp for a process's jitdump and as the size of its perf map.
struct JitTime {
  static constexpr std::uint64_t no_map = ~std::uint64_t{0};

  std::uint64_t time_ns;  ///< CLOCK_MONOTONIC. 0 without a jitdump.
  std::uint64_t map_size;

  friend bool operator==(const JitTime&, const JitTime&) = default;
};

/// A process that may have generated code, from its fork or exec until its next exec.
struct JitProcess {
  JitTime fork;          ///< When it was forked, by the parent's perf map and jitdump.
  std::uint32_t parent;  ///< A JitProcess. 0 if no ancestor had a perf map or jitdump.
  std::int32_t pid;
  std::uint32_t jitdumps[4];  ///< Offsets of the jitdumps' paths in AddressMap::text.
};

/// Records when code in a 64 KiB window was translated. A JIT compiler reuses addresses, so an
/// address alone does not identify a function.
struct JitWindow {
  static constexpr unsigned window_bits = 16;
  /// Set in a position that consists of a JitWindow's index and an offset in that window.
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

/// Counts at a single instruction: a correction to the count of its block, or its modelled misses.
struct InstructionCounter {
  std::uint64_t passes;  ///< May wrap below zero. Stays 0 until the other fields are written.
  CodeLocation location;
  std::uint32_t next;  ///< The next counter in the hash bucket.
  std::uint16_t events;
};

/// The modules and instruction counters of a whole command. All of its processes share this, and
/// only append to it. Index 0 of each array means "none".
struct AddressMap {
  static constexpr std::uint32_t most_modules = 1 << 16;
  static constexpr std::uint32_t most_jit_windows = 700'000;
  static constexpr std::uint32_t most_counters = 1 << 19;
  /// The first counters have no location, and are indexed by their events. They take the counts of
  /// instructions that cannot get a counter of their own.
  static constexpr std::uint32_t overflow_counters = 1 << event_count;
  static constexpr std::uint32_t text_size = 4 << 20;
  static constexpr unsigned bucket_bits = 16;

  std::atomic<std::uint32_t> last_module;
  std::atomic<std::uint32_t> counters_used;  ///< Not including the overflow counters.
  std::atomic<std::uint32_t> last_text;
  std::atomic<std::uint32_t> buckets[1 << bucket_bits];
  std::atomic<std::uint32_t> last_jit_process;
  std::atomic<std::uint32_t> last_jit_window;
  std::atomic<std::uint32_t> module_buckets[1 << bucket_bits];
  Module modules[most_modules];
  JitProcess jit_processes[most_modules];
  JitWindow jit_windows[most_jit_windows];
  InstructionCounter counters[most_counters];
  char text[text_size];
};

/// A block description is a list of 16-bit words: one for each instruction, and then `end`.
struct DescriptionWord {
  static constexpr std::uint16_t end = 0;
  /// Followed by four words: the next instruction's location.
  static constexpr std::uint16_t go_to = 1;
  static constexpr std::size_t per_location = sizeof(CodeLocation) / sizeof end;
  /// The longest description. A block has at most 112 instructions, and each may need a `go_to`.
  static constexpr std::uint32_t most_per_block = 128 * (2 + per_location);

  static constexpr std::uint16_t of(unsigned length, unsigned events) {
    return static_cast<std::uint16_t>(0x8000 | events << 4 | length);
  }
  static constexpr unsigned all_events = (1 << event_count) - 1;
};

/// Calls `visit` with the location and the events of each instruction of one block description.
/// Returns the address after the description.
template <class Visitor>
const std::uint16_t* for_each_instruction(const std::uint16_t* word, Visitor visit) {
  for (CodeLocation location = 0; *word != DescriptionWord::end; ++word) {
    if (*word == DescriptionWord::go_to) {
      __builtin_memcpy(&location, word + 1, sizeof location);
      word += DescriptionWord::per_location;
    } else {
      visit(location, *word >> 4 & DescriptionWord::all_events);
      location += *word & 15U;
    }
  }
  return word + 1;
}

/// Describes the blocks of one address space. Each is written before its block first runs.
struct BlockDescriptions {
  static constexpr std::uint32_t most_words = 10 * slot_count;

  std::uint32_t first_word[slot_count];
  std::uint16_t words[most_words];
};

}  // namespace perftally::translator
