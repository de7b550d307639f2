// The ways to add to a block's counter.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// The offset from the Thread of a block's counter.
constexpr Word counter_of(BlockIndex block) { return THREAD_COUNTERS + sizeof(Word) * block; }

/// Changes the flags.
inline void count_in_place(FragmentWriter& code, BlockIndex block) {
  code.increment(counter_of(block));
  code.mark(RecoveryStep::counts);
}

/// Changes the register `name`.
inline void count_through(FragmentWriter& code, Register name, BlockIndex block,
                          std::int64_t amount = 1) {
  code.load(name, counter_of(block));
  code.offset(name, name, static_cast<Word>(amount));
  code.store(counter_of(block), name);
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
  add_uninterrupted(thread.counters()[exit.block], exit.amount);
}

}  // namespace perftally::translator
