// The dispatcher decides where a thread continues after it has left translated code. It translates
// more code when needed, and falls back to native execution when it cannot.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// Sets up the decoder and the code cache. False if the file `zydis` cannot be used.
bool start_translator(const Locked& lock, int zydis);

/// Serves the client request that the thread has just made, and sets where the thread continues.
void serve_request(Thread& caller);

/// Makes resume() continue, translated, at the thread's pc. Takes no lock, so a signal handler may
/// call it.
void continue_translated(Thread& thread);

/// Continues natively at the thread's pc, and never comes back.
[[noreturn]] void continue_natively(Thread& caller);
/// Continues natively, and reports that the count is incomplete.
[[noreturn]] void fall_back_to_native(Thread& thread, NativeReason why);
/// Makes every thread of the process fall back to native code, and frees most of our memory.
[[noreturn]] void stop_translating(Thread& thread, NativeReason why);

/// Records in the ledger that `program` runs natively. Returns the count that it has raised, or
/// null if there is no ledger.
std::atomic<std::int32_t>* report_native(NativeReason why, const char* program);
/// Undoes Thread::pending_native_report, for a thread that turns out to be still translated.
void retract_native_report(Thread& thread);

/// How many threads of this process have fallen back to native code.
Word native_fallback_count();

}  // namespace perftally::translator
