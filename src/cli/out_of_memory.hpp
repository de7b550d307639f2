// Turns running out of memory into an ordinary failure.
#pragma once

#include <functional>

namespace perftally::tool {

/// Returns what `command` does. If memory runs out, on any thread, it says so, and the process
/// ends with the status `failure`.
int run_within_memory(const std::function<int()>& command, int failure);

}  // namespace perftally::tool
