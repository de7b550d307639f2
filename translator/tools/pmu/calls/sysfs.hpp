// Shows a core PMU in sysfs, where some programs look before they open an event.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator::pmu {

/// False unless the call reads the list of PMUs, or the core's directory.
bool make_call_on_sysfs(const SystemCall& call, long& result);

}  // namespace perftally::translator::pmu
