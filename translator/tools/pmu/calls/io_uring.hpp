// io_uring reads or passes on a descriptor without a system call that we could answer, and would
// give a dummy's 0 for an emulated event. So those reads are made to fail.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator::pmu {

/// False if the call has not been made.
bool make_call_on_io_uring(Thread& thread, const SystemCall& call, long& result);

}  // namespace perftally::translator::pmu
