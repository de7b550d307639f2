// Writes the ledger from inside a translated process. It claims chunks, and maps them as counter
// pages and as the *table*, which holds the events of each block. See abi/ledger.hpp.
#pragma once

#include "translator/tools/tool_data.hpp"
#include "translator/x86_64/instrumentation/logs.hpp"

namespace perftally::translator {

/// Under --only-in: the offset from a thread's counters to those for work outside the function.
inline constexpr Word to_outside = Log::end - THREAD_COUNTERS;

/// Maps `size` bytes of the ledger at `place`, starting with the chunk `index`.
bool map_chunks(std::uint32_t index, Address place, Word size);

/// Gives this address space a fresh table, which starts with the events of `count` blocks.
void start_table(const Locked& lock, const BlockEvents* block_events, std::uint32_t count);
/// For a forked child, in place of start_table() and open_counter_page(): counts against its
/// parent's table, which saves copying it. False if it cannot.
bool borrow_table(const Locked& lock, Thread& thread);
/// If true, only the parent may add to the table: call start_table() before publish_events().
bool has_borrowed_table();
void publish_events(const Locked& lock, std::uint32_t slot, BlockEvents events);
/// The table's block descriptions, when counting by function. Null if there is no table.
BlockDescriptions* published_block_descriptions(const Locked& lock);

/// Puts the thread's counters, zeroed, in private memory.
void count_privately(Thread& thread);
/// Puts the thread's counters in a new counter page, or in private memory if no chunk is free.
/// Under --only-in, the counters for work outside the function go in the following chunk.
void open_counter_page(const Locked& lock, Thread& thread);
/// For a new thread whose counters need not start at 0. Prefers the page of a thread that has
/// ended, which saves mapping a page, faulting it in, and the work of `stat` to free it.
void reuse_or_open_counter_page(const Locked& lock, Thread& thread);
/// Writes the calling thread's id and name to its counter page.
void sign_counter_page(Thread& thread);
void end_counter_page(CounterPage counter_page);
void wake_reader();
/// Records the names of the other threads of a process that is about to exit.
void name_other_threads(const Thread& caller);

}  // namespace perftally::translator
