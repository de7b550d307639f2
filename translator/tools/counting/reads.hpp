// Gives a thread's counts while it runs, from its running totals if it has them, and otherwise by
// adding up its block counters. See core/library/running_totals.hpp.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// A thread's counts. They omit blocks that were flushed before the process's first read. Of the
/// exact events, only those with a bit in `events` are sure to be set. With no bit set, all are,
/// and the read does not count towards starting running totals.
EventCounts counts_of(const Locked& lock, Thread& thread, unsigned events = 0);
/// The same for a single event.
Word count_of(const Locked& lock, Thread& thread, Event event);
/// Whether any thread's counts have been read.
bool threads_are_read();

/// Whether reads have become so frequent that running totals would be cheaper. Takes no lock.
bool wants_running_totals();
/// Flushes the code cache, so the caller must not be in it.
void start_running_totals(const Locked& lock);

/// Call it before a flush clears the thread's counters.
void keep_flushed_counts(const Locked& lock, Thread& thread);
/// Call it when the thread's counters and all of its ToolData's counts have been cleared.
void restart_running_totals(Thread& thread);

}  // namespace perftally::translator
