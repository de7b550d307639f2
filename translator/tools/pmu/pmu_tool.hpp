// Connects the emulated PMU of `perftally run` to the hooks of core/hooks.hpp.
#pragma once

#include "translator/tools/pmu/calls/calls.hpp"
#include "translator/tools/pmu/lifecycle.hpp"
#include "translator/tools/pmu/native.hpp"
#include "translator/tools/pmu/pages.hpp"
#include "translator/tools/pmu/sampling/breakpoints.hpp"
#include "translator/tools/pmu/sampling/countdown.hpp"

namespace perftally::translator::pmu {

struct PmuTool {
  static bool enabled() { return process.settings.emulates_pmu; }

  static void on_process_start(int ledger) {
    map_table(ledger);
    process.needs.splits_traces = true;
    process.needs.intercepts_counter_reads = true;
    process.needs.forbids_pauses = true;         // A real PMU counts the library's work too.
    process.needs.forbids_sandbox_files = true;  // Other processes must be able to trust the table.
  }
  static void on_program_start(Thread& thread, const ExecData& inherited) {
    begin_program(thread, data_in(inherited).task);
  }
  static void on_start_failed(Word serial, const ExecData& /*inherited*/) {
    prepare_native_start(serial);
  }
  static void before_exec(Thread& thread, ExecData& inherited) {
    data_in(inherited).task = task_for_exec(thread);
  }
  static bool must_start_trace(const Locked& /*lock*/, Address pc) {
    return sampled_events != 0 && has_breakpoint(pc);
  }
  static void on_block(BlockWriter& block) {
    if (sampled_events != 0) write_countdown(block);
  }
  static void on_tool_exit(Thread& thread, Exit::Reason reason) {
    if (reason == breakpoint_exit) on_breakpoint(thread);
    if (reason == countdown_exit) on_countdown(thread);
  }
  static void after_system_call(Thread& thread) {
    if (task_of(thread).execs_natively) cancel_native_exec(thread);
  }
  static bool before_clone(Thread& parent) { return !prepare_birth(parent); }
  static void on_child_prepared(const Locked& /*lock*/, Thread& parent, Thread& child) {
    task_of(child).files = task_of(parent).files;
  }

  static constexpr auto& before_native_exec = prepare_native_exec;
  static constexpr auto& emulates_counter = is_emulated_counter;
  static constexpr auto& on_counter_read = read_counter;
  static constexpr auto& before_system_call = make_call;
  static constexpr auto& after_clone = pmu::after_clone;
  static constexpr auto& on_thread_start = complete_birth;
  static constexpr auto& before_exit = end_task;
  static constexpr auto& before_native = go_native;
};

}  // namespace perftally::translator::pmu
