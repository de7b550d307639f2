// A translated process's side of the ledger. It keeps no descriptor.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// Sets process.ledger, and what of `process` follows from it.
void map_ledger(int descriptor);

/// Gives this address space a fresh table, which starts with `count` weights.
void start_table(const Locked& lock, const BlockEvents* weights, std::uint32_t count);
void publish_weight(const Locked& lock, std::uint32_t slot, BlockEvents weight);
/// Those of the table, when counting by function. Null if there is no table.
BlockDescriptions* published_block_descriptions(const Locked& lock);

/// Puts the thread's counters, zeroed, in private memory.
void count_privately(Thread& thread);
/// Puts them in a new counter page instead, if it can. Under --only-in, the counters for outside
/// the function go in the chunk after it.
void open_counter_page(const Locked& lock, Thread& thread);
/// For the calling thread: says who it is.
void sign_counter_page(Thread& thread);
void end_counter_page(CounterPage counter_page);
/// Ends the counter page of another thread, whose counters then lie in private memory.
void abandon_counter_page(const Locked& lock, Thread& thread);
void wake_reader();
/// For a process about to exit, whose other threads will get no chance to.
void name_other_threads(const Thread& caller);

/// Returns the count that it has raised, if there is a ledger.
std::atomic<std::int32_t>* note_escape(NativeReason why, const char* program);
/// For a thread that is still with us, though it had a Thread::pending_escape.
void take_back_escape(Thread& thread);

}  // namespace perftally::translator
