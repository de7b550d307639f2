// The loops of the miss models that use AVX-512. They need CpuFeatures::wide_vectors, and may run
// only while a SavedVectors exists. None of them branches on a hit or a miss.
#pragma once

#include <span>

#include "translator/x86_64/instrumentation/logs.hpp"

namespace perftally::translator {

/// Keeps the program's vector registers for as long as it exists.
class SavedVectors {
 public:
  static constexpr unsigned components = 0xe6;  ///< The bits of XCR0 for SSE, AVX and AVX-512.

  SavedVectors() {
    for (Word& word : header_) word = 0;
    asm volatile("xsave %0" : "+m"(*this) : "a"(components), "d"(0) : "memory");
  }
  SavedVectors(const SavedVectors&) = delete;
  SavedVectors& operator=(const SavedVectors&) = delete;
  ~SavedVectors() { asm volatile("xrstor %0" : : "m"(*this), "a"(components), "d"(0) : "memory"); }

 private:
  [[maybe_unused]] alignas(64) char legacy_[512];
  Word header_[8];
  [[maybe_unused]] char extended_[2112];
};

/// The branch predictor's table of counters. A counter is a bit position in `transitions`, where
/// the byte is its next value: in the low half if the branch is not taken, and else in the high
/// half.
struct CounterTable {
  static constexpr Word missed = 128;  ///< Set in that byte if the branch was mispredicted.
  static constexpr unsigned longest_history = 16;

  std::uint8_t* counters;
  Word transitions;
  Word history_mask;
};

/// Replays the conditional branches of `log`, adds them to `history`, and returns the misses.
/// Appends the other records to `others`, the oldest first, and may write 16 records of junk there.
Word replay_directions(std::span<const BranchRecord> log, const CounterTable& table, Word& history,
                       BranchRecord*& others);

/// The accesses that may change a cache or the TLB of the usual geometry.
struct AccessBatch {
  static constexpr std::size_t size = 512;
  static constexpr std::size_t slack = 32;

  [[nodiscard]] bool is_full() const { return line_count >= size || page_count >= size; }

  alignas(64) Address lines[size + slack];  ///< For the first-level cache.
  alignas(64) Word pages[size + slack];     ///< Whole access records, for the TLB.
  std::size_t line_count = 0;
  std::size_t page_count = 0;
};

/// Adds plain access records to the batch, but leaves out most of those that use the same line, or
/// page, as the last access to its set. Returns where it stopped: at a word that is no such record,
/// or because the batch is full. Reads up to 15 words further.
const Word* add_without_repeats(const Word* record, AccessBatch& batch);

// These two replay the addresses of 64-byte lines. Each set is one vector, with the most recently
// used way first. Zeros are empty ways.

/// 64 sets, each with the addresses of 8 lines. Keeps only the misses in the batch's `lines`.
void keep_first_level_misses(Word* sets, AccessBatch& batch);
/// 8192 sets, each with 16 tags. Returns the number of misses.
std::size_t count_last_level_misses(std::uint32_t* sets, std::span<const Address> lines);

}  // namespace perftally::translator
