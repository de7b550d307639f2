// Pauses a thread's counting, to leave the library's own work out of the counts.
//
// Translated code finds its counters through the Thread. So a paused thread runs as a *stand-in*: a
// second Thread, whose counters nobody reads. Signals wait until the pause ends, because their
// handlers are the program's work.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

// These two take the calling thread, which must not be in the code cache, and return the Thread
// that it runs as afterwards. They do nothing if the thread is already in the wanted state.

[[nodiscard]] Thread& begin_pause(Thread& thread);
[[nodiscard]] Thread& end_pause(Thread& thread);

/// The Thread that has the counts: `thread` itself, or the paused Thread if `thread` is a stand-in.
inline Thread& counted_thread(Thread& thread) {
  return thread.stands_in_for != nullptr ? *thread.stands_in_for : thread;
}

/// Emulates rt_sigprocmask for a stand-in. It hides the signals that are blocked only until the
/// pause ends; a caller that saved them with its mask would later block them for good.
void change_mask_in_pause(Thread& stand_in, const SystemCall& call);

/// Frees the stand-in of a thread that will run no more translated code.
void free_stand_in(const Locked& lock, Thread& thread);

}  // namespace perftally::translator
