// The tool behind `stat --only-in`, which counts only the work inside one function.
//
// A thread is *inside* from the function's entry until its stack pointer rises above its value at
// entry. This rule also handles longjmp, exceptions and tail calls. A thread or program that is
// started inside stays inside. Work outside goes to a second set of counters, which `stat` leaves
// out of its counts but the library's regions include.
#pragma once

#include "translator/core/hooks.hpp"

namespace perftally::translator {

struct OnlyInTool {
  static bool enabled() { return process.settings.only_in; }

  static void on_process_start(int ledger_descriptor);
  static void on_first_thread(const Locked& lock, Thread& thread, const ExecData& inherited);
  static void before_exec(Thread& thread, ExecData& inherited);
  /// True at the function's entry.
  static bool must_start_trace(const Locked& lock, Address pc);
  static bool forbids_hot_traces(const Locked& /*lock*/) { return true; }
  static void on_block(BlockWriter& block);
  static void on_block_entry(BlockWriter& block);
  static void after_indirect_branch(BlockWriter& block);
  static bool on_indirect_branch(Thread& thread);
  static void on_tool_exit(Thread& thread, Exit::Reason reason);
  static void on_signal(Thread& thread, Address stack, Address pc, bool is_fatal);
  static bool on_thread_allocated(const Locked& lock, Thread& thread);
  static void on_child_prepared(const Locked& lock, Thread& parent, Thread& child);
  static void after_clone(Thread& parent, long result);
  static void before_exit(Thread& thread, bool whole_process);
};

/// Whether the thread with that id was started inside. It may have ended.
bool was_started_inside(int tid);

// These mark the count as partial if work may have crossed between inside and outside.

/// The thread has shown a sign of handing work to another thread. See hand_offs.hpp.
void note_hand_off(const Thread& thread);
/// The thread has written to a pipe, an eventfd or a Unix socket.
void note_message_to_process(const Thread& thread);

}  // namespace perftally::translator
