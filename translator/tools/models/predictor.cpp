#include "translator/tools/models/predictor.hpp"

#include "translator/tools/models/miss_counter.hpp"

namespace perftally::translator {
namespace {

/// In a counter, above the guess: one more surprise will change that.
constexpr std::uint8_t unsure = 2;
/// By the counter, and by whether the branch was taken.
constexpr std::uint8_t next_counter[4][2] = {
    {0, unsure}, {unsure | 1, 1}, {0, unsure | 1}, {unsure, 1}};

/// Nearly all the time goes here, so it has one test: a counter that is sure and right stays so.
[[gnu::always_inline]] inline const BranchRecord* skip_sure_ones(const BranchRecord* record,
                                                                 const std::uint8_t* counters,
                                                                 Word& history, Word mask) {
  for (;; record += 4) {
#pragma GCC unroll 4
    for (int index = 0; index < 4; ++index) {
      const Word outcome = record[index].outcome;
      const std::uint32_t slot = static_cast<std::uint32_t>(history & mask) ^ record[index].site;
      if (counters[slot] != static_cast<std::uint8_t>(outcome)) [[unlikely]]
        return opaque(record + index);
      history = 2 * history + outcome;
    }
  }
}

}  // namespace

Predictor::Predictor(const PredictorGeometry& geometry, Address memory)
    : targets_{pointer<std::uint32_t>(memory)},
      counters_{reinterpret_cast<std::uint8_t*>(targets_ + geometry.entries)},
      history_mask_{(Word{1} << geometry.history) - 1} {
  __builtin_memset(counters_, unsure, geometry.entries);
}

bool Predictor::learn_target(const BranchRecord& record) {
  std::uint32_t target = 0;
  __builtin_memcpy(&target, record.target, sizeof target);
  std::uint32_t& guess = targets_[record.site ^ last_target_];
  const bool foreseen = guess == target;
  guess = target;
  last_target_ =
      history_mask_ != 0 ? BranchRecord::site_of(target, model_geometry.branch.entries) : 0;
  return foreseen;
}

void Predictor::play(Thread& thread, const BranchRecord* record, BranchRecord* end) {
  MissCounter<branch_misses> misses{thread};
  std::uint8_t* const counters = counters_;
  const Word mask = history_mask_;
  Word history = history_;
  *end = {.outcome = BranchRecord::indirect};
  for (;; ++record) {
    record = skip_sure_ones(record, counters, history, mask);
    const std::uint32_t index = static_cast<std::uint32_t>(history & mask) ^ record->site;
    if (record == end) break;
    const std::uint8_t outcome = record->outcome;
    bool foreseen = false;
    if (outcome == BranchRecord::indirect) {
      foreseen = learn_target(*record);
    } else {
      foreseen = (counters[index] & 1) == outcome;
      counters[index] = next_counter[counters[index]][outcome];
      history = 2 * history + outcome;
    }
    misses.add(record, !foreseen);
  }
  history_ = history;
}

}  // namespace perftally::translator
