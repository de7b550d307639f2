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

/// Whether the paths of our files may stop working after this call.
bool enters_sandbox(const SystemCall& call);

/// Does nothing if the thread has them already.
void open_sandbox_files(Thread& thread);
/// The same after an exec, from the files that the launcher passed. `program` was opened as `path`.
void adopt_sandbox_files(Thread& thread, OpenRuntimeFiles& files, int program, const char* path);
void close_sandbox_files(Thread& thread);

/// Duplicates the sandbox files if there are any, and otherwise opens the files by path.
bool open_runtime_files(const Thread& thread, OpenRuntimeFiles& files);
/// A new descriptor of the region table, if that is among the sandbox files. Else a negated errno.
long open_region_table(const Thread& thread);
/// An O_PATH descriptor that should be the program's file, or -1.
int sandbox_program_file(const Thread& thread);

/// For a thread that has sandbox files. Handles the calls that would reveal or close them.
CallResult make_call_around_sandbox_files(Thread& thread, const SystemCall& call);

}  // namespace perftally::translator
