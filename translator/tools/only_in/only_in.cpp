#include "translator/tools/only_in/only_in.hpp"

#include <asm/prctl.h>

#include "translator/support/memory.hpp"
#include "translator/tools/counting/hand_offs.hpp"
#include "translator/tools/counting/ledger_writer.hpp"
#include "translator/tools/functions/module_map.hpp"

namespace perftally::translator {
namespace {

bool has_child_outside;

/// The serial of the thread whose call of the function this one works for.
Word origin_of(const Thread& thread) {
  return thread.started_inside != 0 ? thread.started_inside : thread.serial;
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

/// Whether a guard page or a gap lies between a call's frame and `stack`. Unwinding stays on one
/// stack, so the call was suspended, and any thread may resume it.
bool has_switched_stacks(const Thread& thread, Address call_stack, Address stack) {
  if (page_floor(stack) == page_floor(call_stack) || on_signal_stack(thread, stack) ||
      on_signal_stack(thread, call_stack))
    return false;
  const Address low = stack < call_stack ? stack : call_stack;
  return !readable(low, (stack < call_stack ? call_stack : stack) - low);
}

/// A call that did not return was either unwound, or suspended as a coroutine's is. Until that is
/// known, every indirect branch comes here. It was suspended if it returns after all or the thread
/// moves to another stack, and unwound if its return address is overwritten first.
void watch_unfinished_call(Thread& thread, Address stack, Address pc) {
  auto& call = thread.unfinished_call;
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
    process.ledger->entries.was_suspended = true;
  }
  call = {};
  thread.go_outside();
}

}  // namespace

bool is_entry(const Locked& lock, Address pc) {
  const CodeLocation place = place_of(lock, pc);
  SymbolQueries& entries = process.ledger->entries;
  if (entries.inlined.contains(place)) entries.reached_inlined = true;
  return entries.starts.contains(place);
}

void write_entry_check(FragmentWriter& code, Address pc) {
  code.load(rcx, offsetof(Thread, outside));
  const Address inside = code.skip(0xe3);  // jrcxz
  code.exit(Exit::enters_function, pc, 0xe9);
  code.land(inside);
}

void write_exit_check(FragmentWriter& code) {
  code.load(rcx, offsetof(Thread, call_stack));
  code.bytes(0x48, 0xf7, 0xd1);            // not rcx
  code.bytes(0x48, 0x8d, 0x0c, 0x0c);      // lea rcx, [rsp + rcx]: below zero unless rsp is above
  code.bytes(0x48, 0xf7, 0xd1);            // not rcx
  code.bytes(0x48, 0x0f, 0xc9);            // bswap rcx
  code.bytes(0x0f, 0xb6, 0xc9);            // movzx ecx, cl
  const Address within = code.skip(0xe3);  // jrcxz
  code.jump_near(code.cache().branch_table().miss());
  code.land(within);
}

void enter_function(Thread& thread) {
  collect_hand_off(thread);
  thread.outside = 0;
  thread.call_stack = thread.registers[rsp];
  thread.return_address = *pointer<Address>(thread.call_stack);
  if (thread.call_stack == thread.unfinished_call.stack) thread.unfinished_call = {};
  if (thread.stands_in_for != nullptr) return;
  ++process.ledger->entries.calls;
}

bool leave_function(Thread& thread, Address stack, Address pc) {
  if (thread.outside != 0) {
    watch_unfinished_call(thread, stack, pc);
    return false;
  }
  const bool was_on_it = on_signal_stack(thread, thread.call_stack);
  const bool is_on_it = on_signal_stack(thread, stack);
  // A handler's stack may lie anywhere, and the handler is part of what it interrupted.
  if (was_on_it == is_on_it ? stack <= thread.call_stack : is_on_it) return false;
  collect_hand_off(thread);
  if (stack != thread.call_stack + sizeof(Address) && !process.ledger->entries.was_suspended) {
    if (has_switched_stacks(thread, thread.call_stack, stack)) {
      process.ledger->entries.was_suspended = true;
    } else {
      thread.unfinished_call = {thread.call_stack, thread.return_address};
    }
  }
  thread.go_outside();
  if (thread.unfinished_call.stack != 0) thread.call_stack = 0;
  return true;
}

void note_thread_exit(const Thread& thread) {
  if (thread.outside != 0 || thread.started_inside != 0) return;
  // A thread's own stack ends just below its thread pointer. A call above that was a coroutine's.
  Address thread_pointer = 0;
  sys(SYS_arch_prctl, ARCH_GET_FS, &thread_pointer);
  if (thread.registers[rsp] < thread_pointer && thread_pointer < thread.call_stack)
    process.ledger->entries.was_suspended = true;
}

void inherit_side(Thread& parent, Thread& child) {
  collect_hand_off(parent);
  if (parent.outside != 0) {
    process.ledger->entries.started_outside = true;
    return;
  }
  stay_inside(child);
  child.started_inside = origin_of(parent);
}

void stay_inside(Thread& thread) {
  thread.outside = 0;  // Its `call_stack` stays above every stack.
  thread.started_inside = thread.serial;
  if (process.ledger->only_in) process.ledger->entries.started_others = true;
}

bool was_started_inside(int tid) {
  return any_thread(
      [tid](const Thread& other) { return other.tid == tid && other.started_inside != 0; });
}

void note_hand_off(const Thread& thread) {
  const bool crosses = any_thread([&thread](const Thread& other) {
    if (other.in_use == 0 || other.closed || other.shares_only_memory) return false;
    if (thread.outside != 0) return other.started_inside != 0;
    return other.started_inside == 0 && other.serial != origin_of(thread);
  });
  if (crosses) process.ledger->entries.handed_off = true;
}

void note_message_to_process(const Thread& thread) {
  if (thread.outside == 0 && has_child_outside) process.ledger->entries.handed_off = true;
}

void note_child_process(const Thread& parent) {
  if (parent.outside == 0) return;
  has_child_outside = true;
  process.ledger->entries.started_outside = true;
}

}  // namespace perftally::translator
