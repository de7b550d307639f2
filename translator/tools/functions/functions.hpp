// The tool behind `stat --by function`. It describes each block's instructions in the ledger, so
// that `stat` can divide the block's count among functions. See abi/block_description.hpp.
#pragma once

#include "translator/core/hooks.hpp"

namespace perftally::translator {

struct FunctionsTool {
  static bool enabled() { return process.settings.by_function; }

  static void on_process_start(int ledger_descriptor);
  static void on_cache_created(const Locked& lock);
  static bool needs_flush(const Locked& lock);
  static void on_flush(const Locked& lock);
  static void on_block(BlockWriter& block);
  static void before_instruction(BlockWriter& block, const Instruction& instruction);
  static void on_dispatch(Thread& thread, Exit::Reason reason);
  static void count_system_call(Thread& thread, std::int64_t change);
  static void uncount_faulting_branch(Thread& thread);
  static void count_partial_block(Thread& thread, const Progress& progress);
  static void after_fork_in_child(const Locked& lock, Thread& thread);

  static void before_fork(const Locked& lock);  // In generated_code.cpp.
  // In module_map.cpp.
  static void on_map_code(const Locked& lock, Range range, int descriptor, Word offset);
  static bool tracks_memory(const Locked& lock, Range range);
  static void on_unmap(const Locked& lock, Range range);
};

/// The module and position of the instruction at `pc`. At the first use of a file, this waits for
/// `stat` to open the file and, under --only-in, to search it.
CodeLocation location_of(const Locked& lock, Address pc);
/// Empties the cache of location_of().
void forget_last_location();

/// Adds `change` to each Event in the mask `events`, for one instruction. Takes no lock.
void count_at(const Thread& thread, CodeLocation location, unsigned events, std::int64_t change);

}  // namespace perftally::translator
