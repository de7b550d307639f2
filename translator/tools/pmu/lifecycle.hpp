// What births, execs and exits do to the emulated PMU.
#pragma once

#include "translator/tools/tool_data.hpp"

namespace perftally::translator::pmu {

/// Sets pmu::table.
void map_table(int ledger);
/// For the only thread of a new program. `task` is from task_for_exec(), or zero in the first.
void begin_program(Thread& thread, const Task& task);
Task task_for_exec(Thread& thread);

/// Chooses the child's serial, and gives it what it inherits. The parent does that, as it may open
/// or close events before the child runs. False if there is no room.
bool prepare_birth(Thread& parent);
/// `result` is that of the clone, or an errno negated.
void after_clone(Thread& parent, long result);
/// For the child, once it has signed its counter page. It still has its parent's Task::files.
void complete_birth(Thread& child);

void end_task(Thread& thread, bool whole_process);

}  // namespace perftally::translator::pmu
