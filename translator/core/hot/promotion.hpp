// Replaces the code that runs most by hot traces.
//
// Cold code *polls*: a block that closes a loop, or ends in an indirect branch, enters the
// dispatcher now and then. Every so many polls, a thread looks through its counters and
// makes hot traces, which do not poll.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// In each period of this many passes, a loop polls once, and an indirect branch several times.
inline constexpr std::uint32_t poll_period = 8192;
inline constexpr std::uint32_t polls_in_a_row = 32;

/// How often a block runs before it is promoted. 0 while there are to be no hot traces.
std::uint32_t hot_passes(const Locked& lock);

/// Counts `weight` polls. True if the caller should leave the code cache, and call
/// promote_hot_code().
bool is_time_to_promote(std::uint32_t weight);
void promote_hot_code(Thread& thread);
/// The same for the blocks around the thread's pc, if that is in generated code. A JIT may well
/// have replaced a loop by the time that all blocks are looked at.
void promote_generated_loop(Thread& thread);

}  // namespace perftally::translator
