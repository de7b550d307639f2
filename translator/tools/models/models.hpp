// Runs a thread's logs through its own caches, TLB and branch predictor, and counts the misses.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// Turns on the models of the Events in `tally_bits`, for good. The calling thread must not be
/// `in_cache`.
void start_models(const Locked& lock, unsigned tally_bits);

/// Every Thread needs one while models are on. In a library it is the one that `tid` had before.
/// False if there is no memory.
bool give_core(const Locked& lock, Thread& thread, int tid);

/// Empties the calling thread's logs. Takes no lock.
void run_models(Thread& thread);
/// Likewise for a signal handler, whose stack may be too small. Blocks all signals.
void run_models_before_death(Thread& thread);
/// For a `rep` that a signal has cut short: logs its `runs` up to where rsi and rdi have got.
void end_runs(Thread& thread, unsigned runs, Address source, Address destination);

}  // namespace perftally::translator
