// Turns passes through blocks into counts of events.
#pragma once

#include "translator/code_cache.hpp"

namespace perftally::translator {

void start_accounts(const Locked& lock);
void set_weight(const Locked& lock, BlockIndex block, Weight weight);
const Weight& weight_of(BlockIndex block);

/// For what the calling thread does outside its blocks, and for a block that it leaves half way.
void count(Thread& thread, Event event, std::int64_t change);

/// All that a thread has done since the library first asked.
Tally tally_of(const Locked& lock, Thread& thread);
/// Likewise for all threads, those that have ended included.
Tally tally_of_process(const Locked& lock);

/// For the calling thread, which will run no more translated code.
void close_account(const Locked& lock, Thread& thread);
/// For the only thread in the child of a fork.
void fork_accounts(const Locked& lock, Thread& thread);

/// Empties the code cache, and so starts every thread on fresh counters.
void flush_code_cache(const Locked& lock);

}  // namespace perftally::translator
