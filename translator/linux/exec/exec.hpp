// Keeps a process translated across an exec.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// execve and execveat, with signals held.
void on_exec(Thread& thread, const SystemCall& call);

}  // namespace perftally::translator
