// The ioctls of events.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator::pmu {

/// False if the call is none of ours, and has not been made.
bool on_ioctl(Thread& thread, const SystemCall& call, long& result);

}  // namespace perftally::translator::pmu
