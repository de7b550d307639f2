// The counting tool. Each block increments its own counter, and a read multiplies every counter by
// the events of its block.
#pragma once

#include "translator/core/hooks.hpp"
#include "translator/tools/tool_data.hpp"

namespace perftally::translator {

struct CountingTool {
  static constexpr bool enabled() { return true; }

  static void on_cache_created(const Locked& lock);
  static void on_flush(const Locked& lock);
  static void on_block(BlockWriter& block);
  static void on_blocks_restored(const Locked& lock, BlockIndex first,
                                 std::span<const BlockEvents> events);
  static void on_read_request(const Locked& lock, Thread& thread, ClientRequest& request);

  static void count_system_call(Thread& thread, std::int64_t change);
  static void uncount_faulting_branch(Thread& thread);
  static void uncount_patched_jump(Thread& thread, bool replaces_load);
  static void count_partial_block(Thread& thread, const Progress& progress);

  // These move the thread's counters into the ledger and out of it.
  static void on_first_thread(const Locked& lock, Thread& thread, const ExecData& inherited);
  static void on_start_failed(Word ledger_serial, const ExecData& inherited);
  static void before_exec(Thread& thread, ExecData& inherited);
  static void on_stand_in(const Locked& lock, Thread& stand_in);
  static void on_child_prepared(const Locked& lock, Thread& parent, Thread& child);
  static void after_fork_in_child(const Locked& lock, Thread& thread);
  static void on_thread_start(Thread& thread);
  static void on_thread_renamed(Thread& thread) { on_thread_start(thread); }
  static void before_exit(Thread& thread, bool whole_process);
  static void on_thread_end(const Locked& lock, Thread& thread);
  static void on_thread_lost(const Locked& lock, Thread& thread, bool is_alive);
};

/// The events of one execution of a block.
const BlockEvents& events_of(BlockIndex block);
/// Within a fragment: the events that have occurred so far, minus those already in block counters.
std::int64_t uncounted(const Progress& progress, Event event);

/// Adds to the calling thread's count of `event`, outside any block's counter. When counting by
/// function, the caller must also call count_at(), or the change will not reach the ledger.
void count_event(Thread& thread, Event event, std::int64_t change);

}  // namespace perftally::translator
