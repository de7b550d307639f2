#include "translator/core/dispatch.hpp"

#include <sys/mman.h>

#include <bit>
#include <optional>

#include "translator/core/code_files.hpp"
#include "translator/core/debugger.hpp"
#include "translator/core/hooks.hpp"
#include "translator/core/hot/profile.hpp"
#include "translator/core/hot/promotion.hpp"
#include "translator/core/library/loaded_code.hpp"
#include "translator/core/pause.hpp"
#include "translator/core/reuse/reuse.hpp"
#include "translator/linux/exec/sandbox_files.hpp"
#include "translator/linux/files.hpp"
#include "translator/linux/freezing/frozen_code.hpp"
#include "translator/linux/freezing/write_faults.hpp"
#include "translator/linux/memory_calls.hpp"
#include "translator/linux/native_calls.hpp"
#include "translator/linux/signals/rseq.hpp"
#include "translator/linux/signals/signal_actions.hpp"
#include "translator/linux/signals/signals.hpp"
#include "translator/linux/system_calls.hpp"
#include "translator/x86_64/decoding/decoder.hpp"
#include "translator/x86_64/emitter.hpp"
#include "translator/x86_64/hot/side_exits.hpp"
#include "translator/x86_64/increments.hpp"
#include "translator/x86_64/instrumentation/logs.hpp"
#include "translator/x86_64/recovery.hpp"
#include "translator/x86_64/segments.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

std::atomic<Word> native_fallbacks;

/// How the thread came to need the block at its pc.
struct Arrival {
  bool indirect;
  bool stale;
  std::uint32_t exit;
  Word generation;  ///< The cache generation to which `exit` belongs.
};

/// Why the thread cannot go on translated, if it cannot.
using Obstacle = std::optional<NativeReason>;

Obstacle run_into_nothing(Thread& thread, InstructionKind kind) {
  if (kind != InstructionKind::cut_short || page_floor(thread.context.pc) == vsyscall_page) {
    return NativeReason::odd_instruction;
  }
  // There seems to be no code there. Jump there natively, so that the CPU raises the right signal.
  thread.destination = thread.context.pc;
  thread.pending_native_report = report_native(NativeReason::no_code, process.executable);
  return {};
}

void go_to_code(Thread& thread, Address code) {
  thread.destination = code;
  if (process.fills_logs) code_cache().aim(thread, code);
}

/// Finds or translates the block at the thread's pc, and sets Thread::destination.
Obstacle find_or_translate(Thread& thread, const Arrival& arrival) {
  if (fills_pages_itself()) readable(thread.context.pc, Instruction::longest);
  const Locked lock;
  if (process.stopped) return process.stopped;
  CodeCache& cache = code_cache(lock);
  if (arrival.stale && !keeps_sampled_block(lock, thread) &&
      arrival.generation == cache.generation()) {
    cache.drop_fragment_of(arrival.exit);
  }
  if (!cache.has_room() || hooks::needs_flush(lock)) flush_code_cache(lock);
  const bool can_link =
      !arrival.indirect && !arrival.stale && arrival.generation == cache.generation();

  BlockIndex block = cache.find(thread.context.pc);
  if (block == 0) {
    if (!process.launched()) survey_before_translating(lock, thread.context.pc);
    const Trace& trace = trace_from(lock, thread.context.pc);
    const InstructionKind first = trace.instructions[0].shape.kind;
    // The kernel may have dropped the descriptor by now, so restart the section even natively.
    if (trace.size == 0 && trace.section != nullptr) thread.context.pc = trace.section->abort;
    if (trace.size == 0) return run_into_nothing(thread, first);
    // A debugger recognises its breakpoint by the address, and would not recognise a copy.
    if (first == InstructionKind::breakpoint && is_traced()) return NativeReason::traced;
    block = emit(lock, trace, arrival.indirect);
    note_new_fragment(lock, trace, block);
  } else if (arrival.indirect && cache.block(block).entry == 0) {
    emit_entry(lock, block);
    note_new_entry(lock, block);
  }
  if (can_link && !cache.exit(arrival.exit).linked) {
    const bool is_side_exit = cache.exit(arrival.exit).reason == Exit::side_exit;
    is_side_exit ? emit_side_exit(lock, arrival.exit) : cache.link(arrival.exit, block);
  }
  go_to_code(thread, cache.address(cache.block(block).code));
  thread.in_cache.store(true, std::memory_order_relaxed);
  return {};
}

void continue_at_block(Thread& thread, const Arrival& arrival) {
  if (step_over_hook(thread)) return continue_translated(thread);
  // An rseq section that the thread has left half way, for whatever reason, must be aborted.
  const RseqDescriptor* section = rseq_section_at(thread.context.pc);
  if (section != nullptr && section->start != thread.context.pc) {
    thread.context.pc = section->abort;
    return continue_translated(thread);
  }
  if (const Obstacle obstacle = find_or_translate(thread, arrival))
    fall_back_to_native(thread, *obstacle);
}

void follow_indirect_branch(Thread& thread) {
  const bool log_was_full = Cursors::are_full(thread.cursors);
  hooks::on_dispatch(thread, Exit::table_miss);
  const Address target = thread.context.pc = unwrapped(thread.context.pc);
  if (!is_canonical(target)) hooks::uncount_faulting_branch(thread);
  // A branch that a tool's code sent here may well be in the table, which needs no lock.
  const bool was_diverted = hooks::on_indirect_branch(thread) || log_was_full;
  if (was_diverted && is_canonical(target)) return continue_translated(thread);
  leave_cache(thread);
  continue_at_block(thread, {.indirect = true});
}

/// Handles the exits after which the thread goes on in the same fragment. False for the others.
bool resume_after_exit(Thread& thread, const Exit& exit) {
  Address next = code_cache().address(exit.site + jump_operand_size);
  if (exit.reason == Exit::legacy_call) {
    if (process.freezes_code) return false;
    if (!is_harmless_legacy_call(thread)) next = 0;
  } else if (exit.reason == Exit::loads_thread_register) {
    if (!load_thread_register(thread, next)) next = 0;
  } else if (exit.reason == Exit::rseq_section) {
    next = enter_rseq_section(thread, next);
  } else if (exit.reason == Exit::sets_trap_flag) {
    next = 0;
  } else if (exit.reason == Exit::full_log) {
    if (rseq_section_at(exit.target) != nullptr) return false;
  } else if (exit.reason != Exit::read_counter || hooks::emulates_counter(thread)) {
    return false;
  }
  if (next == 0) fall_back_to_native(thread, NativeReason::odd_instruction);
  go_to_code(thread, next);
  return true;
}

void answer_poll(Thread& thread, const Exit& exit) {
  const bool is_in_loop = exit.reason == Exit::loop_poll;
  if (is_in_loop) {
    leave_block(thread, code_cache().address(exit.site));
  } else {
    sample_branch(exit.target, thread.context.pc);
    if (!is_canonical(thread.context.pc)) return follow_indirect_branch(thread);
  }
  if (is_time_to_promote(is_in_loop ? polls_in_a_row : 1)) {
    leave_cache(thread);
    promote_hot_code(thread);
  } else if (is_in_loop) {
    leave_cache(thread);
    promote_generated_loop(thread);
  }
  continue_translated(thread);
}

void follow_exit(Thread& thread) {
  const Exit exit = code_cache().exit(thread.exit);
  const Arrival arrival{.stale = exit.reason == Exit::stale,
                        .exit = thread.exit,
                        .generation = code_cache().generation()};
  hooks::on_dispatch(thread, exit.reason);
  if (exit.reason == Exit::loop_poll || exit.reason == Exit::branch_poll)
    return answer_poll(thread, exit);
  thread.context.pc = exit.target;
  if (exit.reason == Exit::side_exit) {
    const auto side_exit = std::bit_cast<SideExit>(exit.target);
    count_in_dispatcher(thread, side_exit);
    thread.context.pc = code_cache().block(side_exit.block).pc;
  }
  if (resume_after_exit(thread, exit)) return;
  leave_cache(thread);
  if (exit.reason <= Exit::side_exit || arrival.stale) return continue_at_block(thread, arrival);
  if (exit.reason == Exit::system_call) return make_system_call(thread);
  if (exit.reason == Exit::read_counter) return hooks::on_counter_read(thread);
  if (exit.reason == Exit::legacy_call) stop_freezing(Locked{});
  if (exit.reason == Exit::request) return serve_request(thread);
  if (exit.reason >= Exit::first_for_tools) hooks::on_tool_exit(thread, exit.reason);
  continue_translated(thread);
}

[[noreturn]] void close_and_leave(Thread* caller) {
  Thread& thread = *caller;
  hooks::before_native(thread);
  process.has_native_threads = true;
  remove_fault_stack(thread);
  {
    const Locked lock;
    stop_freezing(lock);
    close_thread(lock, thread);
    if (all_threads_closed(lock)) close_sandbox_files(thread);
    if (all_threads_closed(lock) || thread.shares_only_memory) unwrap_signal_actions(lock);
  }
  leave(StackedState::push(thread), &thread);
}

}  // namespace

bool start_translator(const Locked& lock, int zydis) {
  // A launched program can still be run natively if memory runs out. A library's caller cannot.
  constexpr int writable_code = PROT_READ | PROT_WRITE | PROT_EXEC;
  if (!process.launched() && !has_room_for(translator_footprint, writable_code)) return false;
  if (!start_decoder(zydis)) return false;
  hooks::on_cache_created(lock);
  code_cache(lock).allocate(lock);
  start_profile(lock);
  return true;
}

void dispatch(Thread* caller) {
  Thread& thread = *caller;
  if (thread.deferred == 0) thread.signal_waiting = false;
  leave_rseq_section(thread);
  if (thread.exit == EXIT_MISS) return follow_indirect_branch(thread);
  if (thread.exit == EXIT_RSEQ_ABORT) {
    abort_rseq_section(thread);
  } else if (thread.exit == EXIT_CONTINUE) {
    retract_native_report(thread);
    if (process.launched()) notice_other_writers(thread, /*was_in_kernel=*/true);
    hooks::after_system_call(thread);
  } else {
    return follow_exit(thread);
  }
  continue_translated(thread);
}

void continue_translated(Thread& thread) {
  // A flush clears the branch table first and reads this flag afterwards, so the order matters.
  thread.in_cache = true;
  code_cache().aim(thread, code_cache().branch_table().chain_of(thread.context.pc));
}

void continue_natively(Thread& caller) {
  hold_signals(caller);
  leave_cache(caller);
  // We may be on a stand-in's stack, which another thread can take once this thread is closed.
  call_on_own_stack(&end_pause(caller), close_and_leave);
  __builtin_unreachable();
}

void fall_back_to_native(Thread& thread, NativeReason why) {
  ++native_fallbacks;
  char culprit[sizeof(Ledger::NativeCode::program)];
  TextWriter{culprit} << (why == NativeReason::traced ? "a child or thread of " : "")
                      << process.executable;
  report_native(why, culprit);
  continue_natively(thread);
}

void stop_translating(Thread& thread, NativeReason why) {
  // A vfork child must not free its parent's code cache.
  if (process.launched() && !thread.shares_only_memory) {
    const Locked lock;
    stop_freezing(lock);
    if (!std::exchange(process.stopped, why)) code_cache(lock).release(lock);
  }
  fall_back_to_native(thread, why);
}

std::atomic<std::int32_t>* report_native(NativeReason why, const char* program) {
  if (!process.launched()) return nullptr;
  Ledger::NativeCode& noted = process.ledger->native_code[static_cast<std::size_t>(why)];
  if (noted.count++ == 0) TextWriter{noted.program} << program;
  return &noted.count;
}

void retract_native_report(Thread& thread) {
  if (thread.pending_native_report != nullptr) --*thread.pending_native_report;
  thread.pending_native_report = nullptr;
}

Word native_fallback_count() { return native_fallbacks; }

}  // namespace perftally::translator
