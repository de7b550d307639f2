// Lets a process that enters a sandbox go on being counted after an exec.
//
// An exec needs the translator, the ledger and Zydis, and normally opens them by path. That fails
// after a change of user, root directory or namespace. So just before such a change, the process
// opens these "sandbox files", along with its own program and the region table. Their descriptors
// get high numbers, and are hidden from the program. None gives access to a file outside the
// sandbox: Zydis is copied to a sealed memory file, and /proc/self/exe gives the program anyway.
#pragma once

#include "translator/linux/exec/launcher.hpp"
#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// Whether this system call may make the translator's files unreachable by path.
bool enters_sandbox(const SystemCall& call);

/// Does nothing if the thread already has sandbox files.
void open_sandbox_files(Thread& thread);
/// After an exec, makes sandbox files of those that the launcher passed. `path` names `program`.
void adopt_sandbox_files(Thread& thread, OpenRuntimeFiles& files, int program, const char* path);
void close_sandbox_files(Thread& thread);

/// Duplicates the sandbox files if there are any, and otherwise opens the files by path.
bool open_runtime_files(const Thread& thread, OpenRuntimeFiles& files);
/// Duplicates the region table's descriptor if it is a sandbox file, or returns a negated errno.
long open_region_table(const Thread& thread);
/// The O_PATH descriptor kept for the program's file, or -1. The caller must check its identity.
int sandbox_program_file(const Thread& thread);

/// Handles the calls that would reveal or close the sandbox files, which the thread must have.
CallResult make_call_around_sandbox_files(Thread& thread, const SystemCall& call);

}  // namespace perftally::translator
