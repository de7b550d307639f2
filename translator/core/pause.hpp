// Leaves the library's own work out of a thread's counts.
//
// Translated code finds its counters through gs. So a paused thread runs as a *stand-in*: a second
// Thread, whose counters nobody reads. Signals wait until the pause ends, because their handlers
// are the program's work.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

// Each takes the calling thread, which is not in the code cache, and returns the Thread that it has
// become. Neither does anything if the thread is in that state already.

[[nodiscard]] Thread& begin_pause(Thread& thread);
[[nodiscard]] Thread& end_pause(Thread& thread);

/// The Thread that has the counts of `thread`, which may be a stand-in.
inline Thread& counted_thread(Thread& thread) {
  return thread.stands_in_for != nullptr ? *thread.stands_in_for : thread;
}

/// rt_sigprocmask for a stand-in. The signals that wait for the pause to end are blocked, but a
/// caller that saved them with its mask would later block them for good.
void change_mask_in_pause(Thread& stand_in, const SystemCall& call);

/// For a thread that will run no more translated code.
void free_stand_in(const Locked& lock, Thread& thread);

}  // namespace perftally::translator
