#include "translator/core/dispatch.hpp"

#include <optional>

#include <sys/mman.h>
#include "translator/core/code_files.hpp"
#include "translator/core/debugger.hpp"
#include "translator/core/pause.hpp"
#include "translator/core/requests.hpp"
#include "translator/linux/exec/sandbox_files.hpp"
#include "translator/linux/files.hpp"
#include "translator/linux/memory_calls.hpp"
#include "translator/linux/signals/rseq.hpp"
#include "translator/linux/signals/sigaction_hook.hpp"
#include "translator/linux/signals/signal_actions.hpp"
#include "translator/linux/signals/signals.hpp"
#include "translator/linux/system_calls.hpp"
#include "translator/tools/counting/accounts.hpp"
#include "translator/tools/counting/ledger_writer.hpp"
#include "translator/tools/functions/description_writer.hpp"
#include "translator/tools/models/models.hpp"
#include "translator/tools/only_in/only_in.hpp"
#include "translator/tools/pmu/native.hpp"
#include "translator/tools/pmu/pages.hpp"
#include "translator/tools/pmu/sampling/breakpoints.hpp"
#include "translator/tools/pmu/sampling/countdown.hpp"
#include "translator/x86_64/decoding/decoder.hpp"
#include "translator/x86_64/emitter.hpp"
#include "translator/x86_64/segments.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

/// The kernel emulates calls to this page, and returns from them without us.
constexpr Address vsyscall_page = 0xffffffffff600000;

std::atomic<Word> escapes;

/// How the thread came to need the block at its pc.
struct Arrival {
  bool indirect;
  bool stale;
  std::uint32_t exit;
  Word generation;  ///< Of the cache in which `exit` has its meaning.
};

/// Why the thread cannot go on translated, if it cannot.
using Obstacle = std::optional<NativeReason>;

Obstacle run_into_nothing(Thread& thread, Kind kind) {
  if (kind != Kind::cut_short || page_floor(thread.pc) == vsyscall_page) {
    return NativeReason::odd_instruction;
  }
  // There is no code there. The CPU will say so with the right signal, unless we are wrong.
  thread.destination = thread.pc;
  thread.pending_escape = note_escape(NativeReason::no_code, process.executable);
  return {};
}

std::uint32_t large_program() {
  return process.launched() ? process.settings.large_program : Ledger::usual_large_program;
}

void go_to_code(Thread& thread, std::uint32_t offset) {
  const CodeCache& cache = code_cache();
  thread.destination = cache.address(offset);
  if (process.models != 0) cache.aim(thread, cache.address(offset));
}

/// Sets Thread::destination.
Obstacle find_or_translate(Thread& thread, const Arrival& arrival) {
  if (fills_pages_itself()) readable(thread.pc, Instruction::longest);
  const Locked lock;
  if (process.stopped) return process.stopped;
  CodeCache& cache = code_cache(lock);
  if (arrival.stale && arrival.generation == cache.generation()) {
    cache.drop_fragment_of(arrival.exit);
  }
  const bool turns_large = !process.pairs_returns && cache.block_count() >= large_program();
  if (turns_large) process.pairs_returns = true;
  const bool full =
      !cache.has_room() || (process.address_map != nullptr && !block_descriptions_have_room(lock));
  if (turns_large || full) flush_code_cache(lock);

  BlockIndex block = cache.find(thread.pc);
  if (block == 0) {
    const Trace& trace = trace_from(lock, thread.pc, thread.registers[rsp]);
    const Kind first = trace.instructions[0].shape.kind;
    // The kernel may have dropped the descriptor by now, so natively too the section must restart.
    if (trace.size == 0 && trace.section != nullptr) thread.pc = trace.section->abort;
    if (trace.size == 0) return run_into_nothing(thread, first);
    // A debugger knows its breakpoint by the address, and would not step back over a copy.
    if (first == Kind::breakpoint && is_traced()) return NativeReason::traced;
    block = emit(lock, trace, arrival.indirect);
  } else if (arrival.indirect && cache.block(block).entry == 0) {
    emit_entry(lock, block);
  }
  if (!arrival.indirect && !arrival.stale && arrival.generation == cache.generation()) {
    cache.link(arrival.exit, block);
  }
  go_to_code(thread, cache.block(block).code);
  thread.in_cache.store(true, std::memory_order_relaxed);
  return {};
}

void continue_at_block(Thread& thread, const Arrival& arrival) {
  if (step_over_sigaction_hook(thread)) return continue_translated(thread);
  // A section that the thread has left half way, for whatever reason, cannot be taken up again.
  const RseqDescriptor* section = rseq_section_at(thread.pc);
  if (section != nullptr && section->start != thread.pc) {
    thread.pc = section->abort;
    return continue_translated(thread);
  }
  if (const Obstacle obstacle = find_or_translate(thread, arrival)) escape(thread, *obstacle);
}

void continue_in_rseq_section(Thread& thread, const Exit& exit) {
  const CodeCache& cache = code_cache();
  const Address code = enter_rseq_section(thread, cache.address(exit.site + 4));
  if (code != 0) return go_to_code(thread, static_cast<std::uint32_t>(code - cache.address(0)));
  escape(thread, NativeReason::odd_instruction);
}

bool is_canonical(Address address) { return (address + (Address{1} << 47)) >> 48 == 0; }

void leave_cache(Thread& thread) { thread.in_cache.store(false, std::memory_order_release); }

[[noreturn]] void close_and_leave(Thread* caller) {
  Thread& thread = *caller;
  if (process.emulates_pmu) pmu::go_native(thread);
  process.has_native_threads = true;
  {
    const Locked lock;
    close_account(lock, thread);
    if (all_threads_closed(lock)) close_sandbox_files(thread);
    if (all_threads_closed(lock) || thread.shares_only_memory) unwrap_signal_actions(lock);
  }
  auto* state = pointer<StackedState>(thread.registers[rsp] - red_zone) - 1;
  __builtin_memcpy(state->registers, thread.registers, sizeof state->registers);
  state->registers[rsp] = thread.deferred;
  state->flags = thread.flags;
  state->pc = thread.pc;
  leave(state, &thread);
}

}  // namespace

bool start_translator(const Locked& lock, int zydis) {
  // A launched program can still be run natively if memory runs out. A library's host cannot.
  constexpr int writable_code = PROT_READ | PROT_WRITE | PROT_EXEC;
  if (!process.launched() && !has_room_for(translator_footprint, writable_code)) return false;
  if (!start_decoder(zydis)) return false;
  start_accounts(lock);
  code_cache(lock).allocate(lock);
  return true;
}

void dispatch(Thread* caller) {
  Thread& thread = *caller;
  if (thread.deferred == 0) thread.signal_waiting = false;
  leave_rseq_section(thread);
  if (thread.exit == EXIT_RSEQ_ABORT) {
    abort_rseq_section(thread);
    return continue_translated(thread);
  }
  if (thread.exit == EXIT_CONTINUE) {
    take_back_escape(thread);
    if (process.launched()) notice_other_writers(thread, /*was_in_kernel=*/true);
    if (thread.pmu.execs_natively) pmu::cancel_native_exec(thread);
    return continue_translated(thread);
  }
  const bool was_full = Cursors::are_full(thread.cursors);
  run_models(thread);
  if (thread.exit == EXIT_MISS) {
    thread.pc = unwrapped(thread.pc);
    // Natively it is the branch that faults, not its target.
    if (!is_canonical(thread.pc)) take_back_branch(thread);
    const bool left = process.only_in && leave_function(thread, thread.registers[rsp], thread.pc);
    // The table may well know the target then, and needs no lock.
    if ((left || was_full) && is_canonical(thread.pc)) return continue_translated(thread);
    leave_cache(thread);
    return continue_at_block(thread, {.indirect = true});
  }
  const Exit exit = code_cache().exit(thread.exit);
  const Arrival arrival{.stale = exit.reason == Exit::stale,
                        .exit = thread.exit,
                        .generation = code_cache().generation()};
  thread.pc = exit.target;
  if (exit.reason == Exit::legacy_call) {
    if (!is_harmless_legacy_call(thread)) escape(thread, NativeReason::odd_instruction);
    return go_to_code(thread, exit.site + 4);
  }
  if (exit.reason == Exit::sets_trap_flag) escape(thread, NativeReason::odd_instruction);
  if (exit.reason == Exit::loads_gs) {
    if (!load_gs(thread, code_cache().address(exit.site + 4)))
      escape(thread, NativeReason::odd_instruction);
    return go_to_code(thread, exit.site + 4);
  }
  if (exit.reason == Exit::rseq_section) return continue_in_rseq_section(thread, exit);
  if (exit.reason == Exit::read_counter && !is_emulated_counter(thread)) {
    return go_to_code(thread, exit.site + 4);
  }
  if (exit.reason == Exit::system_call && process.address_map != nullptr)
    thread.system_call_place = place_of_last_instruction(thread.last_block);
  leave_cache(thread);
  if (exit.reason == Exit::system_call) return make_system_call(thread);
  if (exit.reason == Exit::read_counter) return read_counter(thread);
  if (exit.reason == Exit::request) return serve_request(thread);
  if (exit.reason == Exit::branch || exit.reason == Exit::stale)
    return continue_at_block(thread, arrival);
  if (exit.reason == Exit::breakpoint) pmu::on_breakpoint(thread);
  if (exit.reason == Exit::countdown) pmu::on_countdown(thread);
  if (exit.reason == Exit::enters_function) enter_function(thread);
  continue_translated(thread);
}

void continue_translated(Thread& thread) {
  // Whoever empties the cache clears the table first, and looks at this flag after.
  thread.in_cache = true;
  code_cache().aim(thread, code_cache().branch_table().chain_of(thread.pc));
}

void continue_natively(Thread& caller) {
  hold_signals(caller);
  leave_cache(caller);
  // We may be on the stack of a stand-in, which another thread can take once the account is closed.
  call_on_own_stack(&end_pause(caller), close_and_leave);
  __builtin_unreachable();
}

void escape(Thread& thread, NativeReason why) {
  ++escapes;
  char culprit[sizeof(Ledger::Escapes::program)];
  TextWriter{culprit} << (why == NativeReason::traced ? "a child or thread of " : "")
                      << process.executable;
  note_escape(why, culprit);
  continue_natively(thread);
}

void stop_translating(Thread& thread, NativeReason why) {
  // The memory is its parent's, which may have no reason to stop.
  if (process.launched() && !thread.shares_only_memory) {
    const Locked lock;
    if (!std::exchange(process.stopped, why)) code_cache(lock).release(lock);
  }
  escape(thread, why);
}

Word escapes_so_far() { return escapes; }

}  // namespace perftally::translator
