// Turns passes through blocks into counts of events.
#pragma once

#include "translator/core/code_cache.hpp"

namespace perftally::translator {

void start_accounts(const Locked& lock);
void set_weight(const Locked& lock, BlockIndex block, BlockEvents weight);
const BlockEvents& weight_of(BlockIndex block);

// What the calling thread's counters for blocks miss, or have too much.

/// Its latest system call, once more or once less.
void count_system_call(Thread& thread, std::int64_t change);
/// The indirect branch that it has just made. It is still `in_cache`.
void take_back_branch(Thread& thread);
/// It leaves a block half way, with `next` the next to be counted. `uncounted` is what it has done
/// of that block or, below zero, what it has not done of the one before.
void count_part_of_block(Thread& thread, BlockIndex next,
                         const std::int64_t (&uncounted)[exact_count]);
/// Under an AddressMap, each must also be counted at its CodeLocation.
void count_event(Thread& thread, Event event, std::int64_t change);

/// All that a thread has done since the library first asked.
EventCounts tally_of(const Locked& lock, Thread& thread);
/// One event of that, in a fraction of the time.
Word count_of(const Locked& lock, Thread& thread, Event event);
/// The tally of all threads, those that have ended included.
EventCounts tally_of_process(const Locked& lock);

/// For the calling thread, which will run no more translated code.
void close_account(const Locked& lock, Thread& thread);
/// For the only thread in the child of a fork.
void fork_accounts(const Locked& lock, Thread& thread);

/// Empties the code cache, and so starts every thread on fresh counters.
void flush_code_cache(const Locked& lock);

}  // namespace perftally::translator
