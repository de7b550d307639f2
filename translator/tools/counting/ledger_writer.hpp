// A translated process's side of the ledger. It keeps no descriptor.
#pragma once

#include "translator/tools/tool_data.hpp"
#include "translator/x86_64/instrumentation/logs.hpp"

namespace perftally::translator {

/// Under --only-in, the counters for work outside the function lie this far after the others.
inline constexpr Word to_outside = Log::end - THREAD_COUNTERS;

/// Maps `size` bytes of the ledger at `place`, starting with the chunk `index`.
bool map_chunks(std::uint32_t index, Address place, Word size);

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
void wake_reader();
/// For a process about to exit, whose other threads will get no chance to.
void name_other_threads(const Thread& caller);

}  // namespace perftally::translator
