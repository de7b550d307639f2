#include "translator/tools/models/predictor.hpp"

#include "translator/tools/models/miss_counter.hpp"

namespace perftally::translator {
namespace {

/// A two-bit counter has its prediction in bit 0. With `unsure` set, the next miss flips it.
constexpr std::uint8_t unsure = 2;
/// Indexed by the counter, and by whether the branch was taken.
constexpr std::uint8_t next_counter[4][2] = {
    {0, unsure}, {unsure | 1, 1}, {0, unsure | 1}, {unsure, 1}};

/// Skips the branches whose counter is sure and right, and so does not change. Nearly all the time
/// is spent here, so there is only one test.
[[gnu::always_inline]] inline const BranchRecord* skip_predicted(const BranchRecord* record,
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
  const bool predicted = guess == target;
  guess = target;
  last_target_ =
      history_mask_ != 0 ? BranchRecord::site_of(target, model_geometry.branch.entries) : 0;
  return predicted;
}

void Predictor::replay(Thread& thread, const BranchRecord* record, BranchRecord* end) {
  MissCounter<branch_misses> misses{thread};
  std::uint8_t* const counters = counters_;
  const Word mask = history_mask_;
  Word history = history_;
  *end = {.outcome = BranchRecord::indirect};
  for (;; ++record) {
    record = skip_predicted(record, counters, history, mask);
    const std::uint32_t index = static_cast<std::uint32_t>(history & mask) ^ record->site;
    if (record == end) break;
    const std::uint8_t outcome = record->outcome;
    bool predicted = false;
    if (outcome == BranchRecord::indirect) {
      predicted = learn_target(*record);
    } else {
      predicted = (counters[index] & 1) == outcome;
      counters[index] = next_counter[counters[index]][outcome];
      history = 2 * history + outcome;
    }
    misses.add(record, !predicted);
  }
  history_ = history;
}

}  // namespace perftally::translator
