// Replaces the code that runs most by hot traces.
//
// Cold code *polls*: a block that closes a loop, or ends in an indirect branch, enters the
// dispatcher on about one pass in 256. Every so many polls, a thread looks through its counters and
// makes hot traces, which do not poll.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// How often a block runs before it is promoted. 0 while there are to be no hot traces.
std::uint32_t hot_passes(const Locked& lock);

/// Counts a poll. True if the caller should leave the code cache, and call promote_hot_code().
bool is_time_to_promote();
void promote_hot_code(Thread& thread);

}  // namespace perftally::translator
