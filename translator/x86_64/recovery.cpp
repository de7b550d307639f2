#include "translator/x86_64/recovery.hpp"

#include "translator/core/dispatch.hpp"
#include "translator/core/hooks.hpp"
#include "translator/linux/signals/rseq.hpp"
#include "translator/linux/system_calls.hpp"
#include "translator/x86_64/instrumentation/logs.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

/// Ends the log records of a `rep` that a signal has cut short, at the current rsi and rdi.
void end_runs(Thread& thread, unsigned runs, ucontext_t& context) {
  for (; runs > 0; --runs, thread.cursors += Cursors::step(AccessHeader::run_size)) {
    Word* const run = pointer<Word>(address_of(&thread) + Cursors::accesses(thread.cursors));
    run[2] = register_in(context, AccessHeader::in(*run).by_rdi ? rdi : rsi);
  }
}

/// Replays the RecoverySteps of a fragment up to `pc`, and corrects the thread's counts. Changes
/// `pc` to the program's, and returns the step that was under way.
const RecoveryStep* replay_steps(Thread& thread, Address& pc, Word r11_value) {
  const CodeCache& cache = code_cache();
  const Fragment& fragment = cache.fragment_at(pc);
  Address left = pc - cache.address(fragment.code);
  Progress progress{.first_block = fragment.first_block, .next_block = fragment.first_block};

  const RecoveryStep* step = cache.steps(fragment);
  for (; left >= step->size; ++step) {
    left -= step->size;
    pc += step->advance;
    for (unsigned event = 0; event < exact_count; ++event)
      progress.completed[event] += step->completes >> event & 1;
    if (step->effect == RecoveryStep::counts && std::exchange(progress.owed, 0) == 0)
      ++progress.next_block;
    if (step->effect == RecoveryStep::goes_to_r11) pc = r11_value;
    if (step->effect == RecoveryStep::goes_to) {
      __builtin_memcpy(&pc, step + 1, sizeof pc);
      step += 2;
    } else if (step->effect == RecoveryStep::owes) {
      __builtin_memcpy(&progress.owed_block, ++step, sizeof *step);
      __builtin_memcpy(&progress.owed, ++step, sizeof *step);
    }
  }
  hooks::count_partial_block(thread, progress);
  return step;
}

/// Whether the log holds a conditional branch that has not run by the start of the step `current`.
bool has_early_record(const RecoveryStep* step, const RecoveryStep* current) {
  bool is_early = false;
  for (; step != current; step += step->has_operand() ? 3 : 1) {
    if ((step->completes & bit(conditional_branches)) != 0) is_early = false;
    if (step->effect == RecoveryStep::logs_branch) is_early = true;
  }
  return is_early;
}

void recover_from_cache(Thread& thread, ucontext_t& context) {
  const RecoveryStep* first = code_cache().steps(code_cache().fragment_at(pc_in(context)));
  const RecoveryStep* step = replay_steps(thread, pc_in(context), register_in(context, r11));
  if (step->has_cursors) {
    thread.cursors = register_in(context, r10);
    register_in(context, r10) = thread.context.registers[r10];
    if (step->effect >= RecoveryStep::in_one_run)
      end_runs(thread, step->effect == RecoveryStep::in_one_run ? 1 : 2, context);
  }
  if (step->has_flags_in_ax) {
    constexpr unsigned overflow_bit = 11;
    const Word saved = register_in(context, rax);
    const Word flags = (saved >> 8 & 0xff) | (saved & 1) << overflow_bit;
    flags_in(context) = (flags_in(context) & ~status_flags) | (flags & status_flags);
  }
  if (process.fills_logs && has_early_record(first, step))
    thread.cursors -= Cursors::step(0, sizeof(BranchRecord));
  for (unsigned index = 0; index < 8; ++index) {
    const Register name = RecoveryStep::register_at(index);
    if ((step->spilled >> index & 1) != 0)
      register_in(context, name) = thread.context.registers[name];
  }
}

void recover_from_resuming(Thread& thread, ucontext_t& context) {
  if (thread.destination == address_of(gate)) postpone_system_call(thread);
  for (unsigned name = rax; name <= r15; ++name) {
    register_in(context, static_cast<Register>(name)) = thread.context.registers[name];
  }
  constexpr Word restored = status_flags | direction_flag;
  flags_in(context) = (flags_in(context) & ~restored) | (thread.context.flags & restored);
  pc_in(context) = thread.context.pc;
}

void recover_from_gate(Thread& thread, ucontext_t& context) {
  // `syscall` leaves its return address in rcx, so that tells a restart from a first try.
  const bool entered = register_in(context, rcx) == address_of(gate_return);
  if (entered) register_in(context, rcx) = thread.context.pc;
  if (pc_in(context) == address_of(gate)) {
    if (!entered) hooks::count_system_call(thread, -1);
    thread.context.pc -= syscall_length;
  }
  pc_in(context) = thread.context.pc;
}

}  // namespace

Word& register_in(ucontext_t& context, Register name) {
  static constexpr std::uint8_t places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                            REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                            REG_R12, REG_R13, REG_R14, REG_R15};
  return reinterpret_cast<Word&>(context.uc_mcontext.gregs[places[name]]);
}

void leave_block(Thread& thread, Address site) {
  thread.context.pc = site;
  replay_steps(thread, thread.context.pc, 0);
}

bool fail_early_test(ucontext_t& context) {
  const CodeCache& cache = code_cache();
  if (!cache.contains(pc_in(context))) return false;
  const Fragment& fragment = cache.fragment_at(pc_in(context));
  Address end = cache.address(fragment.code);
  const RecoveryStep* step = cache.steps(fragment);
  while ((end += step->size) <= pc_in(context)) step += step->has_operand() ? 3 : 1;
  if (step->effect != RecoveryStep::reads_early) return false;
  constexpr Word zero_flag = 0x40;
  flags_in(context) &= ~zero_flag;
  pc_in(context) = end;
  return true;
}

bool recover(Thread& thread, ucontext_t& context) {
  const Address at = pc_in(context);
  if (is_aborting(thread, at)) {
    abort_rseq_section(thread);
    recover_from_resuming(thread, context);
  } else if (code_cache().contains(at)) {
    recover_from_cache(thread, context);
  } else if (is_resuming(at)) {
    recover_from_resuming(thread, context);
  } else if (at == address_of(gate) || at == address_of(gate_return)) {
    recover_from_gate(thread, context);
  } else if (at == address_of(after_sigreturn)) {
    pc_in(context) = thread.context.pc;
  } else if (at != thread.context.pc ||
             at != thread.destination) {  // Else a jump to where no code is.
    return false;
  }
  retract_native_report(thread);
  return true;
}

}  // namespace perftally::translator
