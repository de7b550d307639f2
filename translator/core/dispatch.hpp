// Decides where a thread goes on after it has entered the translator.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// Sets up what every mode needs. False if `zydis` cannot be used.
bool start_translator(const Locked& lock, int zydis);

/// Makes resume() go on at Thread::pc. Takes no lock, so a signal handler may call it.
void continue_translated(Thread& thread);

/// Goes on at Thread::pc natively, for good.
[[noreturn]] void continue_natively(Thread& caller);
/// Likewise, and says that the count is not whole.
[[noreturn]] void escape(Thread& thread, NativeReason why);
/// Likewise for every thread of the process, and gives most of our memory back.
[[noreturn]] void stop_translating(Thread& thread, NativeReason why);

/// Records in the ledger that `program` runs natively. Returns the count that it has raised, or
/// null if there is no ledger.
std::atomic<std::int32_t>* note_escape(NativeReason why, const char* program);
/// Undoes Thread::pending_escape, for a thread that turns out to be still translated.
void take_back_escape(Thread& thread);

/// How often a thread of this process has escaped.
Word escapes_so_far();

}  // namespace perftally::translator
