// The emulated PMU of `perftally run`: a tool that answers the program's own perf_event_open, read
// and rdpmc from the translator's counts. See abi/pmu_table.hpp, and core/hooks.hpp for the hooks.
#pragma once

#include "translator/core/code_map.hpp"
#include "translator/core/hooks.hpp"
#include "translator/tools/pmu/sampling/sampling.hpp"

namespace perftally::translator::pmu {

struct PmuTool {
  static bool enabled() { return process.settings.emulates_pmu; }

  /// The kernel would report a later reservation to a program that records its own mappings.
  static void on_cache_created(const Locked& lock) { code_map(lock).reserve_tables(); }

  // lifecycle.cpp
  static void on_process_start(int ledger);
  static void on_program_start(Thread& thread, const ExecData& inherited);
  static void before_exec(Thread& thread, ExecData& inherited);
  static bool before_clone(Thread& parent);
  static void after_clone(Thread& parent, long result);
  static void on_child_prepared(const Locked& /*lock*/, Thread& parent, Thread& child) {
    task_of(child).files = task_of(parent).files;
  }
  static void on_thread_start(Thread& child);
  static void before_exit(Thread& thread, bool whole_process);

  // native.cpp
  static void before_native(Thread& thread);
  static void before_native_exec(Thread& thread);
  static void after_system_call(Thread& thread);
  static void on_start_failed(Word serial, const ExecData& inherited);

  // calls/calls.cpp
  static bool before_system_call(Thread& thread, const SystemCall& call, long& result);

  // pages.cpp
  static bool emulates_counter(const Thread& thread);
  static void on_counter_read(Thread& thread);

  static bool must_start_trace(const Locked& /*lock*/, Address pc) {
    return sampled_events != 0 && has_breakpoint(pc);
  }
  static bool forbids_hot_traces(const Locked& /*lock*/) { return sampled_events != 0; }
  static void on_block(BlockWriter& block) {
    if (sampled_events != 0) write_countdown(block);
  }
  static void on_tool_exit(Thread& thread, Exit::Reason reason) {
    if (reason == breakpoint_exit) on_breakpoint(thread);
    if (reason == countdown_exit) on_countdown(thread);
  }
};

}  // namespace perftally::translator::pmu
