// Makes a thread enter the translator when one of its counters overflows. Blocks get the code for
// that only once their process has an event that samples, or that counts on one CPU.
#pragma once

#include "translator/x86_64/instrumentation/block_writer.hpp"

namespace perftally::translator::pmu {

/// A bit for each Event that blocks count down.
inline unsigned sampled_events;

/// At the top of a block, if `sampled_events` has any.
void write_countdown(BlockWriter& block);

/// For a thread whose Task::countdown has run out, or that is to `recheck`. It takes the samples
/// that are due, and starts the countdown again.
void on_countdown(Thread& thread);

}  // namespace perftally::translator::pmu
