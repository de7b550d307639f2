// The instrumentation interface: the points at which the translator calls its tools.
//
// tools/tools.cpp defines each hook. It calls the static member of the same name in every tool
// that has one and is enabled. A hook that takes a `Locked` runs under the translator's lock.
// Unless a comment says otherwise, `thread` is the calling thread.
#pragma once

#include "translator/core/code_cache.hpp"

namespace perftally::translator {

class BlockWriter;
struct ClientRequest;
struct SystemCall;

/// How far a thread had got through a fragment when a signal interrupted it.
struct Progress {
  BlockIndex first_block;               ///< The fragment's first block.
  BlockIndex next_block;                ///< The first block whose counter has not gone up.
  std::int64_t completed[exact_count];  ///< The events of the instructions that have completed.
  /// A side exit has been taken, and `owed` has yet to be added to the counter of `owed_block`.
  BlockIndex owed_block;
  std::int32_t owed;
};

namespace hooks {

// Starting a program, and exec.

/// In a launched process, before the program is loaded. Tools set Process::needs here.
void on_process_start(int ledger_descriptor);
void on_first_thread(const Locked& lock, Thread& thread, const ExecData& inherited);
/// Just before the program's first instruction.
void on_program_start(Thread& thread, const ExecData& inherited);
/// The translator could not start, and will exec the program natively. Must not take the lock.
void on_start_failed(Word ledger_serial, const ExecData& inherited);
/// Fills in what the next program inherits. The exec may still fail.
void before_exec(Thread& thread, ExecData& inherited);
/// The thread is about to exec a program that cannot be translated.
void before_native_exec(Thread& thread);

// Translation.

void on_cache_created(const Locked& lock);
/// Whether a tool has no room for the data of another trace. The cache is then flushed.
bool needs_flush(const Locked& lock);
/// No thread is in the code cache, and its blocks are about to be discarded.
void on_flush(const Locked& lock);
/// Whether a trace must not run on into `pc`. Asked only if ToolNeeds::splits_traces.
bool must_start_trace(const Locked& lock, Address pc);
/// Whether a tool cannot work with hot traces, whose blocks have side exits and contain calls and
/// returns. Flush the cache when the answer changes.
bool forbids_hot_traces(const Locked& lock);
/// A block is about to be emitted. Tools choose its options here. Code that they emit runs before
/// the check that the program's bytes are unchanged.
void on_block(BlockWriter& block);
/// What one pass through a block counts. Valid after on_block().
const BlockEvents& events_of_block(BlockIndex block);
/// Emits code that runs once the block is certain to be executed.
void on_block_entry(BlockWriter& block);
/// Called only for a block with BlockWriter::wants_instructions.
void before_instruction(BlockWriter& block, const Instruction& instruction);
/// Emits code between an indirect branch or return and the search for its target.
void after_indirect_branch(BlockWriter& block);
/// Saved blocks are restored, with no call of the hooks above. A tool that keeps more about a block
/// than its events needs Settings::reuse to be off. See reuse/reuse.hpp.
void on_blocks_restored(const Locked& lock, BlockIndex first, std::span<const BlockEvents> events);

// The dispatcher.

/// Translated code has entered the dispatcher. The thread is still `in_cache`.
void on_dispatch(Thread& thread, Exit::Reason reason);
/// An indirect branch has entered the dispatcher. True if a tool's own code had sent it there.
bool on_indirect_branch(Thread& thread);
/// Translated code has taken an exit that a tool emitted.
void on_tool_exit(Thread& thread, Exit::Reason reason);
/// Whether a tool emulates the hardware counter that the next instruction reads.
bool emulates_counter(const Thread& thread);
/// Emulates that counter read, and sets where the thread continues.
void on_counter_read(Thread& thread);
/// The library asks for counts. Tools fill in their answers.
void on_read_request(const Locked& lock, Thread& thread, ClientRequest& request);

// Work that the blocks' counters miss, or count although it did not complete.

/// `change` is 1 when the program makes a system call, and -1 when the call is postponed.
void count_system_call(Thread& thread, std::int64_t change);
/// The indirect branch that has just entered the dispatcher will fault.
void uncount_faulting_branch(Thread& thread);
/// The thread has taken a jump that the translator itself patched in, in place of one instruction.
void uncount_patched_jump(Thread& thread, bool replaces_load);
/// A signal has interrupted a fragment. Runs in a signal handler.
void count_partial_block(Thread& thread, const Progress& progress);

// System calls, memory and signals.

/// True if a tool has made or emulated the call, and has set `result`.
bool before_system_call(Thread& thread, const SystemCall& call, long& result);
/// After a call that was passed to the kernel, and after the return from a signal handler.
void after_system_call(Thread& thread);
/// The program has mapped code. `descriptor` is -1 for anonymous memory.
void on_map_code(const Locked& lock, Range range, int descriptor, Word offset);
/// Whether a tool needs on_unmap() for the range, even if it holds no code.
bool tracks_memory(const Locked& lock, Range range);
void on_unmap(const Locked& lock, Range range);
/// A signal has interrupted the program at `pc`. Runs in a signal handler.
void on_signal(Thread& thread, Address stack, Address pc, bool is_fatal);

// Threads and child processes.

/// A Thread object has been cleared for a new thread. True if a tool has run out of memory.
bool on_thread_allocated(const Locked& lock, Thread& thread);
/// `stand_in` will run a paused thread, and nobody will read its counts. See pause.hpp.
void on_stand_in(const Locked& lock, Thread& stand_in);
/// Before any clone or fork. True if a tool has no room for the child; the call then fails.
bool before_clone(Thread& parent);
/// `result` is what the call returns to the parent.
void after_clone(Thread& parent, long result);
/// In the parent, before the clone of a child that will share its memory.
void on_child_prepared(const Locked& lock, Thread& parent, Thread& child);
void before_fork(const Locked& lock);
void after_fork_in_child(const Locked& lock, Thread& thread);
/// In any child, before its first instruction.
void on_thread_start(Thread& thread);
void on_thread_renamed(Thread& thread);
void before_exit(Thread& thread, bool whole_process);
/// The thread is about to leave the translator for good, and run natively.
void before_native(Thread& thread);
/// The thread exits or goes native, and will run no more translated code.
void on_thread_end(const Locked& lock, Thread& thread);
/// `thread`, usually not the caller, will get no on_thread_end(). If `is_alive`, it dies soon.
void on_thread_lost(const Locked& lock, Thread& thread, bool is_alive);

}  // namespace hooks
}  // namespace perftally::translator
