// The real CPU mispredicts whatever the model does, so these loops do not branch on a miss.

#include "translator/tools/models/predictor.hpp"

#include "translator/tools/models/miss_counter.hpp"
#include "translator/x86_64/instrumentation/vector_kernels.hpp"

namespace perftally::translator {
namespace {

/// The states of a two-bit counter. A state plus BranchRecord::taken or `not_taken` is a bit
/// position in `transitions`.
enum Counter : Word { weakly_not = 0, surely_not = 8, weakly_taken = 16, surely_taken = 24 };
constexpr Word missed = CounterTable::missed;  ///< In a counter, it means nothing.

constexpr Word transition(Counter from, Counter if_not_taken, Counter if_taken) {
  const bool predicts_taken = from >= weakly_taken;
  return (if_not_taken | (predicts_taken ? missed : 0)) << (from + Word{BranchRecord::not_taken}) |
         (if_taken | (predicts_taken ? 0 : missed)) << (from + Word{BranchRecord::taken});
}
constexpr Word transitions = transition(surely_not, surely_not, weakly_not) |
                             transition(weakly_not, surely_not, weakly_taken) |
                             transition(weakly_taken, weakly_not, surely_taken) |
                             transition(surely_taken, weakly_taken, surely_taken);

bool learn_direction(std::uint8_t& counter, BranchRecord::Kind outcome) {
  counter = static_cast<std::uint8_t>(transitions >> (counter | outcome) % 64);
  return (counter & missed) != 0;
}

}  // namespace

Predictor::Predictor(const PredictorGeometry& geometry, Address memory)
    : targets_{pointer<std::uint32_t>(memory)},
      counters_{reinterpret_cast<std::uint8_t*>(targets_ + geometry.entries)},
      history_mask_{(Word{1} << geometry.history) - 1} {}

inline bool Predictor::learn_target(const BranchRecord* records) {
  const std::uint32_t target = records[0].value | std::uint32_t{BranchRecord::indirect} << 24;
  const std::uint32_t guess = std::exchange(targets_[records[1].value ^ last_target_], target);
  last_target_ =
      history_mask_ != 0 ? BranchRecord::site_of(target, model_geometry.branch.entries) : 0;
  return guess != target;
}

void Predictor::replay(Thread& thread, std::span<const BranchRecord> log) {
  if (uses_vectors() && history_mask_ >> CounterTable::longest_history == 0)
    return replay_with_vectors(thread, log);
  MissCounter<branch_misses> misses{thread};
  std::uint8_t* const counters = counters_;
  const Word mask = history_mask_;
  Word history = history_;
  for (const BranchRecord* next = log.data() + log.size(); next != log.data();) {
    const BranchRecord record = *--next;
    const Address tag =
        address_of(&thread) + Log::branch_tag(address_of(next) - address_of(&thread));
    if (record.kind == BranchRecord::indirect) [[unlikely]] {
      misses.add_at(tag, learn_target(--next));
      continue;
    }
    misses.add_at(tag, learn_direction(counters[(history & mask) ^ record.value], record.kind));
    history = 2 * history + record.kind / BranchRecord::taken;
  }
  history_ = history;
}

void Predictor::replay_with_vectors(Thread& thread, std::span<const BranchRecord> log) {
  // The log has no tags, so their room is free.
  auto* const room = pointer<BranchRecord>(address_of(&thread) + Log::branch_tag(Log::branches));
  BranchRecord* newest = room;
  Word misses = replay_directions(log, {counters_, transitions, history_mask_}, history_, newest);
  Predictor copy = *this;  // Its members can stay in registers.
  for (const BranchRecord* next = room; next != newest;)
    misses += copy.learn_target(next -= 2) ? 1U : 0U;
  *this = copy;
  count_event(thread, branch_misses, static_cast<std::int64_t>(misses));
}

}  // namespace perftally::translator
