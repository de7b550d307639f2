// Lets a process that enters a sandbox go on being counted after an exec.
//
// An exec needs the translator, the ledger and Zydis, and as a rule opens them by their
// RuntimeFiles. That fails after a change of user, root directory or namespace. So just before such
// a call, the process opens them and keeps the descriptors, with one each for its own program and
// the table of named regions. They get high numbers and are hidden from the program. None leads to
// a file outside the sandbox: Zydis is copied to a sealed memory file, and the program is what
// /proc/self/exe gives anyway.
#pragma once

#include "translator/linux/exec/launcher.hpp"
#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// Whether the RuntimeFiles may be out of reach after this call.
bool enters_sandbox(const SystemCall& call);

/// Does nothing if the thread has them already.
void open_sandbox_files(Thread& thread);
/// Likewise, after an exec. `program` is open, and was named by `path`.
void keep_handed_files(Thread& thread, LinkFiles& files, int program, const char* path);
void close_sandbox_files(Thread& thread);

/// From the kept descriptors if there are any, else by path.
bool open_link(const Thread& thread, LinkFiles& files);
/// A new descriptor of RuntimeFiles::regions, if that is among the kept files. Else an errno,
/// negated.
long open_region_table(const Thread& thread);
/// An O_PATH descriptor that should be the program's file, or -1.
int kept_program(const Thread& thread);

/// For a thread that keeps files. False unless the call would show one of them, or close it.
bool make_call_around_sandbox_files(Thread& thread, const SystemCall& call, long& result);

}  // namespace perftally::translator
