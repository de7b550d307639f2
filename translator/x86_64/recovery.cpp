#include "translator/x86_64/recovery.hpp"

#include "translator/linux/signals/rseq.hpp"
#include "translator/linux/system_calls.hpp"
#include "translator/tools/counting/accounts.hpp"
#include "translator/tools/counting/ledger_writer.hpp"
#include "translator/tools/models/models.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

/// Replays the fragment's Steps up to the interrupted instruction.
void recover_from_cache(Thread& thread, ucontext_t& context) {
  const CodeCache& cache = code_cache();
  const Fragment& fragment = cache.fragment_at(pc_in(context));
  Address left = pc_in(context) - cache.address(fragment.code);
  Address pc = 0;
  BlockIndex next_to_count = fragment.first_block;
  std::int64_t uncounted[exact_count] = {};

  const Step* step = cache.steps(fragment);
  for (; left >= step->size; ++step) {
    left -= step->size;
    pc += step->advance;
    for (unsigned event = 0; event < exact_count; ++event) {
      const int completed = step->completes >> event & 1;
      uncounted[event] += step->effect == Step::takes_back ? -completed : completed;
      if (step->effect == Step::counts) uncounted[event] -= weight_of(next_to_count).of[event];
    }
    if (step->effect == Step::counts) ++next_to_count;
    if (step->effect == Step::goes_to_r11) pc = register_in(context, r11);
    if (step->effect == Step::goes_to) {
      __builtin_memcpy(&pc, step + 1, sizeof pc);
      step += 2;
    }
  }

  pc_in(context) = pc;
  if (step->has_cursors) {
    thread.cursors = Cursors::upright(register_in(context, r10));
    register_in(context, r10) = thread.registers[r10];
    if (step->effect >= Step::in_one_run) {
      end_runs(thread, step->effect == Step::in_one_run ? 1 : 2, register_in(context, rsi),
               register_in(context, rdi));
    }
  }
  if ((step->spilled & Step::extra_word) != 0) register_in(context, rsp) += sizeof(Word);
  const unsigned registers = step->spilled & ~unsigned{Step::extra_word};
  for (unsigned index = 0; index < 8; ++index) {
    const Register name = Step::register_at(index);
    if ((registers >> index & 1) != 0) register_in(context, name) = thread.registers[name];
  }
  count_part_of_block(thread, next_to_count, uncounted);
}

void recover_from_resuming(Thread& thread, ucontext_t& context) {
  if (thread.destination == address_of(gate)) postpone_system_call(thread);
  for (unsigned name = rax; name <= r15; ++name) {
    register_in(context, static_cast<Register>(name)) = thread.registers[name];
  }
  constexpr Word restored = status_flags | direction_flag;
  flags_in(context) = (flags_in(context) & ~restored) | (thread.flags & restored);
  pc_in(context) = thread.pc;
}

void recover_from_gate(Thread& thread, ucontext_t& context) {
  // `syscall` leaves its return address in rcx, so that tells a restart from a first try.
  const bool entered = register_in(context, rcx) == address_of(gate_return);
  if (entered) register_in(context, rcx) = thread.pc;
  if (pc_in(context) == address_of(gate)) {
    if (!entered) count_system_call(thread, -1);
    thread.pc -= syscall_length;
  }
  pc_in(context) = thread.pc;
}

}  // namespace

Word& register_in(ucontext_t& context, Register name) {
  static constexpr std::uint8_t places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                            REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                            REG_R12, REG_R13, REG_R14, REG_R15};
  return reinterpret_cast<Word&>(context.uc_mcontext.gregs[places[name]]);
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
    pc_in(context) = thread.pc;
  } else if (at != thread.pc || at != thread.destination) {  // Else a jump to where no code is.
    return false;
  }
  take_back_escape(thread);
  return true;
}

}  // namespace perftally::translator
