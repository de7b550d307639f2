// Sampling events and execution breakpoints of the emulated PMU.
//
// Once a process has such an event, each block first subtracts its events from the thread's
// countdown, and enters the translator when that runs out. The translator then does what the
// kernel does at an overflow: it writes a sample and sends the signal. Breakpoints are checked in
// the same place, since the kernel's would never fire: only a copy of the code runs.
#pragma once

#include <linux/perf_event.h>

#include "translator/tools/pmu/event_table.hpp"
#include "translator/x86_64/instrumentation/block_writer.hpp"

namespace perftally::translator::pmu {

/// A bit for each Event that blocks subtract from the countdown.
inline unsigned sampled_events;

/// Emits the countdown, and any breakpoint, at the start of a block.
void write_countdown(BlockWriter& block);
/// Takes the samples that are due, and restarts the countdown. Called when Task::countdown has run
/// out, or Task::recheck is set.
void on_countdown(Thread& thread);

/// Whether there is a breakpoint at `pc`, which must then start a block. Needs the process's lock.
bool has_breakpoint(Address pc);
/// Returns true if the address is new. All translated code must then be dropped.
bool add_breakpoint(const Locked& lock, Address pc);
/// Counts a hit at the thread's pc, and lets the thread pass that breakpoint once.
void on_breakpoint(Thread& thread);

/// Handles an overflow and starts the next period. `counter` must be the caller's, and up to date.
void overflow(LockedTable& locked, Counter& counter);
/// Records who gets the event's overflow signal, after a call that may have changed that.
void note_signalling(OpenEvent& event, int descriptor);

/// Whether we can write the samples that these attributes ask for.
bool can_sample(const perf_event_attr& attributes);
/// Writes a sample of the calling thread to the event's ring buffer, if it has one. `descriptor` is
/// the event's, or negative.
void record_sample(LockedTable& locked, const Counter& counter, int descriptor);

}  // namespace perftally::translator::pmu
