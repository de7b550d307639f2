// Saves the first translations of programs and libraries, and restores them in later processes of
// the same command and of later ones.
//
// Translations are restored as soon as their file is mapped. New ones are noted in a journal, and
// saved when the process forks, execs or exits. Both need a file descriptor for a moment, so both
// happen only while no other thread could notice one.
#pragma once

#include <sys/stat.h>

#include "translator/core/code_cache.hpp"
#include "translator/core/trace.hpp"

namespace perftally::translator {

/// Restores the translations of the program and its interpreter. Call it before they run.
void start_reuse(const Locked& lock, const Thread& thread);
/// Once this has turned false, it stays so.
bool is_reusing();
/// Ends saving and restoring for good, also in the programs that this process goes on to exec.
void stop_reuse();

/// The file has been mapped as code that needs no checks. `offset` is the mapping's, in the file.
void reuse_code_of(const Locked& lock, const struct stat& file, Word offset, Range mapping);
/// The range may no longer hold a file's own code.
void stop_reuse_in(const Locked& lock, Range range);

/// `trace` has just been emitted, as the fragment that starts with `block`.
void note_new_fragment(const Locked& lock, const Trace& trace, BlockIndex block);
/// An entry for indirect branches has just been added to the block.
void note_new_entry(const Locked& lock, BlockIndex block);

/// Call it once for each trace that is translated for the first time. True if the trace must suit a
/// program with a fault handler, even though there is none yet.
bool must_assume_fault_handler(const Locked& lock, Address pc);
/// Discards the hot traces, and leaves the first translations. Their blocks are translated again.
/// If some first translations assumed no fault handler either, discards everything.
void discard_hot_traces(const Locked& lock);

/// Also restores what earlier children have saved, so that the next child need not translate it.
void save_code_before_fork(const Locked& lock, Word clone_flags);
/// In a forked child: leaves the inherited translations for the parent to save.
void disown_new_code(const Locked& lock);
void save_code_before_exec(const Locked& lock);
void save_code_before_exit(const Locked& lock, const Thread& thread);

}  // namespace perftally::translator
