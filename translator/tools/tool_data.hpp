// What the tools keep for each thread, and the numbers of the exits that they emit.
#pragma once

#include "translator/core/code_cache.hpp"
#include "translator/tools/pmu/task.hpp"

namespace perftally::translator {

struct ModelledCore;

/// Lies in Thread::tool_data, and starts as zeros.
struct ToolData {
  char name[16];  ///< The thread's name, for the ledger.
  // hand_offs/
  bool has_partners;  ///< A region counts this thread, and the process has had other threads.
  Word hand_offs;
  // counting/
  EventCounts corrections;  ///< Events that no block's counter holds.
  EventCounts flushed;      ///< The events of blocks that have left the code cache.
  // functions/
  std::uint32_t last_block;  ///< Stored by each block that ends in an indirect branch or call.
  CodeLocation system_call_location;
  // only_in/
  Word outside;            ///< Added to each counter's offset: 0, or `to_outside`.
  Address call_stack;      ///< The stack pointer at the function's entry, or above every stack.
  Address return_address;  ///< The return address of the current call of the function.
  /// A call of the function that the thread left without returning, as by longjmp or a coroutine.
  struct {
    Address stack;
    Address return_address;
    Word branches;  ///< Indirect branches since the thread left the call.
  } unfinished_call;
  Word started_inside;  ///< If started inside: the serial of the function's caller. Else 0.
  // models/
  ModelledCore* core;
};

/// The chunk of the ledger that holds a thread's counters.
struct CounterPage {
  bool open;
  std::uint32_t chunk;
  Word tag;
};

/// Lies in an ExecData: each Thread has one, and an exec passes one on to the next program.
struct InheritedData {
  pmu::Task task;
  CounterPage counter_page;
  bool inside_function;  ///< Set only for an exec from inside the function of --only-in.
};

static_assert(sizeof(ToolData) <= sizeof(Thread::tool_data) &&
              sizeof(InheritedData) <= sizeof(ExecData));

inline ToolData& data_of(const Thread& thread) {
  return *pointer<ToolData>(address_of(thread.tool_data));
}
inline InheritedData& data_in(const ExecData& data) {
  return *pointer<InheritedData>(address_of(&data));
}
inline CounterPage& counter_page_of(Thread& thread) {
  return data_in(thread.exec_data).counter_page;
}
inline pmu::Task& task_of(const Thread& thread) { return data_in(thread.exec_data).task; }

// Emitted code finds a field at one of these offsets from the Thread, plus the field's own.
inline constexpr Word tool_data_offset = offsetof(Thread, tool_data);
inline constexpr Word task_offset = offsetof(Thread, exec_data) + offsetof(InheritedData, task);

inline constexpr auto function_entry_exit = Exit::tool_reason(0);
inline constexpr auto countdown_exit = Exit::tool_reason(1);
inline constexpr auto breakpoint_exit = Exit::tool_reason(2);

}  // namespace perftally::translator
