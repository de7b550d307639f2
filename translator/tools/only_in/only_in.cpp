#include "translator/tools/only_in/only_in.hpp"

#include <linux/sched.h>

#include "translator/tools/counting/ledger_writer.hpp"
#include "translator/tools/functions/functions.hpp"
#include "translator/tools/hand_offs/hand_offs.hpp"
#include "translator/x86_64/instrumentation/block_writer.hpp"
#include "translator/x86_64/segments.hpp"

namespace perftally::translator {
namespace {

bool has_child_outside;

SymbolQueries& results() { return process.ledger->symbols; }

void go_outside(Thread& thread) {
  data_of(thread).outside = to_outside;
  data_of(thread).call_stack = Address{1} << 55;
}

/// Puts a new thread inside for good: its `call_stack` stays above every stack.
void start_inside(Thread& thread, Word origin) {
  data_of(thread).outside = 0;
  data_of(thread).started_inside = origin;
  results().started_others = true;
}

/// The serial of the thread whose call of the function started `thread`, or else its own serial.
Word origin_of(const Thread& thread) {
  return data_of(thread).started_inside != 0 ? data_of(thread).started_inside : thread.serial;
}

/// Takes no lock, since a signal handler may ask.
template <class Predicate>
bool any_thread(Predicate holds) {
  for (const Thread* thread = first_thread(); thread != nullptr; thread = thread->next) {
    if (holds(*thread)) return true;
  }
  return false;
}

bool on_signal_stack(const Thread& thread, Address stack) {
  return stack - thread.signal_stack <= thread.signal_stack_size;
}

/// Whether a guard page or a gap lies between a call's frame and `stack`. Unwinding never leaves
/// its stack, so in that case the call was suspended, and any thread may resume it.
bool has_switched_stacks(const Thread& thread, Address call_stack, Address stack) {
  if (page_floor(stack) == page_floor(call_stack) || on_signal_stack(thread, stack) ||
      on_signal_stack(thread, call_stack))
    return false;
  const Address low = stack < call_stack ? stack : call_stack;
  return !readable(low, (stack < call_stack ? call_stack : stack) - low);
}

/// Finds out whether a call that did not return was unwound, or suspended like a coroutine. Until
/// then, every indirect branch comes here. The call was suspended if it returns after all, or if
/// the thread changes stacks. It was unwound if its return address is overwritten first.
void watch_unfinished_call(Thread& thread, Address stack, Address pc) {
  auto& call = data_of(thread).unfinished_call;
  if (call.stack == 0) return;
  constexpr Word branches_per_look = 64;
  const bool returns = stack == call.stack + sizeof(Address) && pc == call.return_address;
  const Word branch = call.branches++;
  if (!returns && branch % branches_per_look != 0) return;
  if (returns || (readable(call.stack, sizeof(Address)) &&
                  *pointer<Address>(call.stack) == call.return_address)) {
    // has_switched_stacks() makes a system call for each page, so ask only at powers of two.
    if (!returns &&
        ((branch & (branch - 1)) != 0 || !has_switched_stacks(thread, call.stack, stack)))
      return;
    results().was_suspended = true;
  }
  call = {};
  go_outside(thread);
}

/// Call it after a branch to `pc`. Returns whether the branch took the thread out of the function.
bool leave_function(Thread& thread, Address stack, Address pc) {
  ToolData& data = data_of(thread);
  if (data.outside != 0) {
    watch_unfinished_call(thread, stack, pc);
    return false;
  }
  const bool was_on_it = on_signal_stack(thread, data.call_stack);
  const bool is_on_it = on_signal_stack(thread, stack);
  // A signal stack may lie anywhere, and a handler counts as part of the code it interrupted.
  if (was_on_it == is_on_it ? stack <= data.call_stack : is_on_it) return false;
  collect_spins(thread);
  if (stack != data.call_stack + sizeof(Address) && !results().was_suspended) {
    if (has_switched_stacks(thread, data.call_stack, stack)) {
      results().was_suspended = true;
    } else {
      data.unfinished_call = {data.call_stack, data.return_address};
    }
  }
  go_outside(thread);
  if (data.unfinished_call.stack != 0) data.call_stack = 0;
  return true;
}

}  // namespace

void OnlyInTool::on_process_start(int /*ledger_descriptor*/) {
  process.needs.splits_traces = true;
  process.needs.thread_memory += Ledger::chunk_size;  // For the counters at `to_outside`.
}

void OnlyInTool::on_first_thread(const Locked& /*lock*/, Thread& thread,
                                 const ExecData& inherited) {
  if (data_in(inherited).inside_function) start_inside(thread, thread.serial);
}

void OnlyInTool::before_exec(Thread& thread, ExecData& inherited) {
  data_in(inherited).inside_function = data_of(thread).outside == 0;
}

bool OnlyInTool::must_start_trace(const Locked& lock, Address pc) {
  const CodeLocation location = location_of(lock, pc);
  if (results().inlined.contains(location)) results().reached_inlined = true;
  return results().starts.contains(location);
}

void OnlyInTool::on_block(BlockWriter& block) { block.needs_increment = false; }

void OnlyInTool::on_block_entry(BlockWriter& block) {
  const bool is_entry = must_start_trace(block.lock, block.pc());
  block.increment_with_bias(tool_data_offset + offsetof(ToolData, outside),
                            is_entry ? std::optional{function_entry_exit} : std::nullopt);
}

void OnlyInTool::after_indirect_branch(BlockWriter& block) {
  block.dispatch_if_stack_above(tool_data_offset + offsetof(ToolData, call_stack));
}

bool OnlyInTool::on_indirect_branch(Thread& thread) {
  return leave_function(thread, thread.context.stack_pointer(), thread.context.pc);
}

/// The signal may have come between a return and the check that follows it.
void OnlyInTool::on_signal(Thread& thread, Address stack, Address pc, bool /*is_fatal*/) {
  leave_function(thread, stack, pc);
}

void OnlyInTool::on_tool_exit(Thread& thread, Exit::Reason reason) {
  if (reason != function_entry_exit) return;
  collect_spins(thread);
  ToolData& data = data_of(thread);
  data.outside = 0;
  data.call_stack = thread.context.stack_pointer();
  data.return_address = thread.context.return_address();
  if (data.call_stack == data.unfinished_call.stack) data.unfinished_call = {};
  if (thread.stands_in_for == nullptr) ++results().calls;
}

bool OnlyInTool::on_thread_allocated(const Locked& /*lock*/, Thread& thread) {
  go_outside(thread);
  return false;
}

void OnlyInTool::on_child_prepared(const Locked& /*lock*/, Thread& parent, Thread& child) {
  collect_spins(parent);
  if (data_of(parent).outside == 0) return start_inside(child, origin_of(parent));
  results().started_outside = true;
}

void OnlyInTool::after_clone(Thread& parent, long result) {
  if (failed(result) || (parent.clone_call.flags & CLONE_THREAD) != 0 ||
      data_of(parent).outside == 0)
    return;
  has_child_outside = true;
  results().started_outside = true;
}

/// A thread's own stack ends just below its thread pointer. If the thread exits while the
/// function's frame lies above that, the call was running on a coroutine's stack.
void OnlyInTool::before_exit(Thread& thread, bool whole_process) {
  const ToolData& data = data_of(thread);
  if (whole_process || data.outside != 0 || data.started_inside != 0) return;
  const Address top = thread_pointer(thread);
  if (thread.context.stack_pointer() < top && top < data.call_stack) results().was_suspended = true;
}

bool was_started_inside(int tid) {
  return any_thread([tid](const Thread& other) {
    return other.tid == tid && data_of(other).started_inside != 0;
  });
}

void note_hand_off(const Thread& thread) {
  const bool crosses = any_thread([&thread](const Thread& other) {
    if (other.in_use == 0 || other.closed || other.shares_only_memory) return false;
    if (data_of(thread).outside != 0) return data_of(other).started_inside != 0;
    return data_of(other).started_inside == 0 && other.serial != origin_of(thread);
  });
  if (crosses) results().handed_off = true;
}

void note_message_to_process(const Thread& thread) {
  if (data_of(thread).outside == 0 && has_child_outside) results().handed_off = true;
}

}  // namespace perftally::translator
