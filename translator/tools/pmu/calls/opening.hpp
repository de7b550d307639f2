// perf_event_open: which events are emulated, and which the kernel gets as they are.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator::pmu {

long open_event(Thread& thread, const SystemCall& call);

}  // namespace perftally::translator::pmu
