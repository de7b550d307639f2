// The ways to add to a block's counter, and to the thread's running totals if there are any.
#pragma once

#include "translator/core/hooks.hpp"
#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// The offset from the Thread of a block's counter.
constexpr Word counter_of(BlockIndex block) { return THREAD_COUNTERS + sizeof(Word) * block; }

constexpr Word running_total_of(Event event, unsigned part) {
  return offsetof(Thread, running_totals) + sizeof(Word) * (RunningTotals::parts * event + part);
}

/// Calls `add` with the offset of each running total that `passes` through the block change, and
/// with the change.
template <class Add>
void for_each_running_total(BlockIndex block, std::int64_t passes, Add add) {
  for (unsigned left = process.running_events; left != 0; left &= left - 1) {
    const auto event = static_cast<Event>(__builtin_ctz(left));
    if (const std::int64_t change = passes * hooks::events_of_block(block).of[event])
      add(running_total_of(event, block % RunningTotals::parts), change);
  }
}

inline void add_through(FragmentWriter& code, Register name, Word offset, std::int64_t amount) {
  code.load(name, offset);
  code.offset(name, name, static_cast<Word>(amount));
  code.store(offset, name);
}

/// Changes the register `name`.
inline void add_to_running_totals(FragmentWriter& code, Register name, BlockIndex block,
                                  std::int64_t passes) {
  for_each_running_total(block, passes, [&](Word total, std::int64_t change) {
    add_through(code, name, total, change);
  });
}

/// Changes the flags.
inline void count_in_place(FragmentWriter& code, BlockIndex block, std::int64_t amount = 1) {
  for_each_running_total(
      block, amount, [&code](Word total, std::int64_t change) { code.increment(total, change); });
  code.increment(counter_of(block), amount);
  code.mark(RecoveryStep::counts);
}

/// Changes the register `name`.
inline void count_through(FragmentWriter& code, Register name, BlockIndex block,
                          std::int64_t amount = 1) {
  add_to_running_totals(code, name, block, amount);
  add_through(code, name, counter_of(block), amount);
  code.mark(RecoveryStep::counts);
}

/// Changes nothing else.
inline void count_with_spill(FragmentWriter& code, BlockIndex block, std::int64_t amount = 1) {
  code.spill(r11);
  count_through(code, r11, block, amount);
  code.unspill(r11);
}

/// For a side exit that has no code yet. The thread must be `in_cache`.
inline void count_in_dispatcher(Thread& thread, SideExit exit) {
  for_each_running_total(exit.block, exit.amount, [&thread](Word total, std::int64_t change) {
    add_uninterrupted(*pointer<Word>(address_of(&thread) + total), change);
  });
  add_uninterrupted(thread.counters()[exit.block], exit.amount);
}

}  // namespace perftally::translator
