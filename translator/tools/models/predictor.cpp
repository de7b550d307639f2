#include "translator/tools/models/predictor.hpp"

#include "translator/tools/models/miss_counter.hpp"
#include "translator/x86_64/instrumentation/vector_kernels.hpp"

namespace perftally::translator {
namespace {

/// The states of a two-bit counter. Bit 0 is its prediction. A sure one equals the
/// BranchRecord::Kind that it expects.
enum Counter : std::uint8_t { weakly_not, weakly_taken, surely_not, surely_taken };
static_assert(surely_not == +BranchRecord::not_taken && surely_taken == +BranchRecord::taken);
/// Indexed by the counter, and by whether the branch was taken.
constexpr Counter next_counter[4][2] = {{surely_not, weakly_taken},
                                        {weakly_not, surely_taken},
                                        {surely_not, weakly_not},
                                        {weakly_taken, surely_taken}};

/// The same as CounterTable::transitions, where a counter holds 8 times its state.
constexpr Word transitions = [] {
  Word all = 0;
  for (Word taken = 0; taken < 2; ++taken) {
    for (Word state = 0; state < 4; ++state) {
      const Word missed = state % 2 != taken ? CounterTable::missed : 0;
      all |= (Word{next_counter[state][taken]} * 8 | missed) << (32 * taken + 8 * state);
    }
  }
  return all;
}();

/// Skips the branches whose counter is sure and right, and so does not change. Nearly all the time
/// is spent here, so there is only one test.
[[gnu::always_inline]] inline const BranchRecord* skip_predicted(const BranchRecord* record,
                                                                 const std::uint8_t* counters,
                                                                 Word& history, Word mask) {
  for (;; record -= 4) {
#pragma GCC unroll 4
    for (int index = 0; index > -4; --index) {
      const Word kind =
          *pointer<std::uint8_t>(address_of(record + index) + BranchRecord::kind_offset);
      if (counters[(history & mask) ^ record[index].value] != static_cast<std::uint8_t>(kind))
          [[unlikely]]
        return opaque(record + index);
      history = 2 * history + kind - BranchRecord::not_taken;
    }
  }
}

}  // namespace

Predictor::Predictor(const PredictorGeometry& geometry, Address memory)
    : targets_{pointer<std::uint32_t>(memory)},
      counters_{reinterpret_cast<std::uint8_t*>(targets_ + geometry.entries)},
      history_mask_{(Word{1} << geometry.history) - 1},
      target_sites_{geometry.history != 0 ? geometry.entries : 1} {}

inline bool Predictor::learn_target(BranchRecord site, BranchRecord record) {
  const std::uint32_t target = record.value | std::uint32_t{BranchRecord::indirect} << 24;
  const std::uint32_t guess = std::exchange(targets_[site.value ^ last_target_], target);
  last_target_ = BranchRecord::site_of(target, target_sites_);
  return guess != target;
}

void Predictor::replay(Thread& thread, std::span<BranchRecord> log) {
  if (uses_vectors() && history_mask_ >> CounterTable::longest_history == 0)
    return replay_with_vectors(thread, log);
  MissCounter<branch_misses> misses{thread};
  std::uint8_t* const counters = counters_;
  const Word mask = history_mask_;
  Word history = history_;
  BranchRecord* const end = log.data() - 1;
  *end = {.kind = BranchRecord::indirect};
  for (const BranchRecord* record = &log.back();; --record) {
    record = skip_predicted(record, counters, history, mask);
    if (record == end) break;
    const Address tag =
        address_of(&thread) + Log::branch_tag(address_of(record) - address_of(&thread));
    if (record->kind == BranchRecord::indirect) {
      misses.add_at(tag, learn_target(record[0], record[-1]));
      --record;
      continue;
    }
    const unsigned taken = record->kind % 2;
    std::uint8_t& counter = counters[(history & mask) ^ record->value];
    misses.add_at(tag, counter % 2 != taken);
    counter = next_counter[counter][taken];
    history = 2 * history + taken;
  }
  history_ = history;
}

void Predictor::replay_with_vectors(Thread& thread, std::span<const BranchRecord> log) {
  // The logs have no tags, so their room is free.
  auto* const room = pointer<BranchRecord>(address_of(&thread) + Log::accesses + Log::to_tag);
  BranchRecord* end = room;
  Word misses = replay_directions(log, {counters_, transitions, history_mask_}, history_, end);
  Predictor copy = *this;  // Its members can stay in registers.
  for (const BranchRecord* pair = room; pair != end; pair += 2)
    misses += copy.learn_target(pair[0], pair[1]) ? 1U : 0U;
  *this = copy;
  count_event(thread, branch_misses, static_cast<std::int64_t>(misses));
}

}  // namespace perftally::translator
