// Breakpoints on execution. The kernel's would never fire, since a copy of the code runs. So the
// event is the kernel's own, but a block at its address enters the translator, which counts it.
#pragma once

#include "translator/tools/tool_data.hpp"

namespace perftally::translator::pmu {

/// Whether an instruction there must start a block of its own. Needs the process's lock.
bool has_breakpoint(Address pc);
/// Counts the execution of Thread::pc, which the thread then passes.
void on_breakpoint(Thread& thread);

/// False if the address has a breakpoint already. Else all translated code must be dropped.
bool add_breakpoint(const Locked& lock, Address pc);

}  // namespace perftally::translator::pmu
