// The system calls that the emulated PMU must see.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator::pmu {

/// False if the call is none of ours, and has not been made.
bool make_call(Thread& thread, const SystemCall& call, long& result);

/// Brings the process's pages and models into line with the table, which others may have changed.
void catch_up(Thread& thread);

}  // namespace perftally::translator::pmu
