// The list of tools, and the definition of each hook in core/hooks.hpp.
//
// A tool is a struct with a static enabled(), and a static function for each hook that it needs.
// Calls are bound at compile time, because the translator's image cannot hold function pointers.

#include "translator/core/hooks.hpp"
#include "translator/tools/counting/counting.hpp"
#include "translator/tools/functions/functions.hpp"
#include "translator/tools/hand_offs/hand_offs.hpp"
#include "translator/tools/models/models.hpp"
#include "translator/tools/only_in/only_in.hpp"
#include "translator/tools/pmu/pmu_tool.hpp"

namespace perftally::translator::hooks {
namespace {

/// Visits the tools in order, until `visit` returns true. Each tool follows the tools it depends
/// on, except that the models come first: their misses must be counted before any read.
template <class Visitor>
[[gnu::always_inline]] inline bool any_tool(Visitor visit) {
  return visit(ModelsTool{}) || visit(CountingTool{}) || visit(FunctionsTool{}) ||
         visit(OnlyInTool{}) || visit(pmu::PmuTool{}) || visit(HandOffsTool{});
}

}  // namespace

// A macro, since C++ cannot pass a member's name to a template. EACH is for hooks without a result,
// and ANY stops at the first tool that returns true.
#define ANY(hook, ...)                                                                           \
  any_tool([&]<class Tool>(Tool) {                                                               \
    if constexpr (requires { &Tool::hook; }) return Tool::enabled() && (Tool::hook __VA_ARGS__); \
    return false;                                                                                \
  })
#define EACH(hook, arguments) ANY(hook, arguments, false)

void on_process_start(int ledger_descriptor) { EACH(on_process_start, (ledger_descriptor)); }
void on_first_thread(const Locked& lock, Thread& thread, const ExecData& inherited) {
  EACH(on_first_thread, (lock, thread, inherited));
}
void on_program_start(Thread& thread, const ExecData& inherited) {
  EACH(on_program_start, (thread, inherited));
}
void on_start_failed(Word ledger_serial, const ExecData& inherited) {
  EACH(on_start_failed, (ledger_serial, inherited));
}
void before_exec(Thread& thread, ExecData& inherited) { EACH(before_exec, (thread, inherited)); }
void before_native_exec(Thread& thread) { EACH(before_native_exec, (thread)); }
void on_cache_created(const Locked& lock) { EACH(on_cache_created, (lock)); }
bool needs_flush(const Locked& lock) { return ANY(needs_flush, (lock)); }
void on_flush(const Locked& lock) { EACH(on_flush, (lock)); }
bool must_start_trace(const Locked& lock, Address pc) { return ANY(must_start_trace, (lock, pc)); }
bool forbids_hot_traces(const Locked& lock) { return ANY(forbids_hot_traces, (lock)); }
void on_block(BlockWriter& block) { EACH(on_block, (block)); }
const BlockEvents& events_of_block(BlockIndex block) { return events_of(block); }
void on_block_entry(BlockWriter& block) { EACH(on_block_entry, (block)); }
void before_instruction(BlockWriter& block, const Instruction& instruction) {
  EACH(before_instruction, (block, instruction));
}
void after_indirect_branch(BlockWriter& block) { EACH(after_indirect_branch, (block)); }
void on_blocks_restored(const Locked& lock, BlockIndex first, std::span<const BlockEvents> events) {
  EACH(on_blocks_restored, (lock, first, events));
}
void on_dispatch(Thread& thread, Exit::Reason reason) { EACH(on_dispatch, (thread, reason)); }
bool on_indirect_branch(Thread& thread) { return ANY(on_indirect_branch, (thread)); }
void on_tool_exit(Thread& thread, Exit::Reason reason) { EACH(on_tool_exit, (thread, reason)); }
bool emulates_counter(const Thread& thread) { return ANY(emulates_counter, (thread)); }
void on_counter_read(Thread& thread) { EACH(on_counter_read, (thread)); }
void on_read_request(const Locked& lock, Thread& thread, ClientRequest& request) {
  EACH(on_read_request, (lock, thread, request));
}
void count_system_call(Thread& thread, std::int64_t change) {
  EACH(count_system_call, (thread, change));
}
void uncount_faulting_branch(Thread& thread) { EACH(uncount_faulting_branch, (thread)); }
void uncount_patched_jump(Thread& thread, bool replaces_load) {
  EACH(uncount_patched_jump, (thread, replaces_load));
}
void count_partial_block(Thread& thread, const Progress& progress) {
  EACH(count_partial_block, (thread, progress));
}
bool before_system_call(Thread& thread, const SystemCall& call, long& result) {
  return ANY(before_system_call, (thread, call, result));
}
void after_system_call(Thread& thread) { EACH(after_system_call, (thread)); }
void on_map_code(const Locked& lock, Range range, int descriptor, Word offset) {
  EACH(on_map_code, (lock, range, descriptor, offset));
}
bool tracks_memory(const Locked& lock, Range range) { return ANY(tracks_memory, (lock, range)); }
void on_unmap(const Locked& lock, Range range) { EACH(on_unmap, (lock, range)); }
void on_signal(Thread& thread, Address stack, Address pc, bool is_fatal) {
  EACH(on_signal, (thread, stack, pc, is_fatal));
}
bool on_thread_allocated(const Locked& lock, Thread& thread) {
  return ANY(on_thread_allocated, (lock, thread));
}
void on_stand_in(const Locked& lock, Thread& stand_in) { EACH(on_stand_in, (lock, stand_in)); }
bool before_clone(Thread& parent) { return ANY(before_clone, (parent)); }
void after_clone(Thread& parent, long result) { EACH(after_clone, (parent, result)); }
void on_child_prepared(const Locked& lock, Thread& parent, Thread& child) {
  EACH(on_child_prepared, (lock, parent, child));
}
void before_fork(const Locked& lock) { EACH(before_fork, (lock)); }
void after_fork_in_child(const Locked& lock, Thread& thread) {
  EACH(after_fork_in_child, (lock, thread));
}
void on_thread_start(Thread& thread) { EACH(on_thread_start, (thread)); }
void on_thread_renamed(Thread& thread) { EACH(on_thread_renamed, (thread)); }
void before_exit(Thread& thread, bool whole_process) { EACH(before_exit, (thread, whole_process)); }
void before_native(Thread& thread) { EACH(before_native, (thread)); }
void on_thread_end(const Locked& lock, Thread& thread) { EACH(on_thread_end, (lock, thread)); }
void on_thread_lost(const Locked& lock, Thread& thread, bool is_alive) {
  EACH(on_thread_lost, (lock, thread, is_alive));
}

}  // namespace perftally::translator::hooks
