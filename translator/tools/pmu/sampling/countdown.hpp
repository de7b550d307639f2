// Makes a thread enter the translator when one of its counters overflows. Blocks get the code for
// that only once their process has an event that samples, or that counts on one CPU.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator::pmu {

/// At the top of the block at `pc`, if Process::sampled_events has any.
void write_countdown(FragmentWriter& code, Address pc, const BlockEvents& weight);

/// For a thread whose Task::countdown has run out, or that is to `recheck`. It takes the samples
/// that are due, and starts the countdown again.
void on_countdown(Thread& thread);

}  // namespace perftally::translator::pmu
