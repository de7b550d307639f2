// Code that runs natively is not counted, and would read a dummy's 0 from an emulated event. Here
// both become errors: an event that has missed work fails to read, and such code loses its
// descriptors of emulated events.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator::pmu {

/// For a thread that leaves the translator for good.
void go_native(Thread& thread);

/// Before the exec of a program that cannot be translated.
void prepare_native_exec(Thread& thread);
/// Takes that back, for a thread that is still with us though it has Task::execs_natively.
void cancel_native_exec(Thread& thread);

/// For a translator that cannot start, and runs its program natively. Takes no lock.
void prepare_native_start(Word serial);

/// Whether that thread has gone on to such a program.
bool runs_native_program(Word serial);

}  // namespace perftally::translator::pmu
