// Most instructions are copied unchanged. Only control transfers and some operands are rewritten,
// and tools add their code through hooks. The program's stack holds its own return addresses.

#include "translator/x86_64/emitter.hpp"

#include <algorithm>
#include <optional>

#include "translator/core/hooks.hpp"
#include "translator/core/hot/promotion.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/linux/freezing/frozen_code.hpp"
#include "translator/x86_64/code_check.hpp"
#include "translator/x86_64/decoding/patterns.hpp"
#include "translator/x86_64/hot/guards.hpp"
#include "translator/x86_64/hot/polls.hpp"
#include "translator/x86_64/instrumentation/block_writer.hpp"
#include "translator/x86_64/instrumentation/quick_requests.hpp"
#include "translator/x86_64/linux/rseq_code.hpp"
#include "translator/x86_64/operands.hpp"
#include "translator/x86_64/segments.hpp"

namespace perftally::translator {
namespace {

constexpr std::uint8_t jmp = 0xe9;

void write_entry(FragmentWriter& code, Address pc) {
  code.assume_spilled(rcx, r11);
  code.mark(RecoveryStep::goes_to_r11);
  BranchTable::write_test(code, pc);
  code.arrive(pc);
}

class Emitter {
 public:
  Emitter(const Locked& lock, const Trace& trace)
      : lock_{lock}, cache_{code_cache(lock)}, code_{cache_, trace.is_hot}, trace_{trace} {}

  BlockIndex run(bool with_entry) {
    const Instruction* const first = trace_.instructions;
    const Instruction* const end = first + trace_.size;
    const BlockIndex first_block = cache_.block_count();
    const Address entry = code_.here();
    if (with_entry) {
      write_entry(code_, first->pc);
      code_.unspill(rcx, r11);
    } else {
      code_.arrive(first->pc);
    }
    for (const Instruction* start = first; start != end;) {
      const Instruction* next = start + 1;
      while (next != end && !next->starts_block) ++next;
      write_block(start, next);
      start = next;
    }
    if (rseq_) rseq_->close(code_.last_completion());
    if (falls_through_ || end[-1].followed)
      code_.exit(end[-1].followed ? Exit::branch : Exit::fall_through, trace_.end, jmp);
    side_exits_.add_blocks(lock_);
    code_.finish();
    note_sources(first, end);
    if (with_entry) cache_.add_entry(first_block, entry);
    return first_block;
  }

 private:
  void note_sources(const Instruction* first, const Instruction* end) {
    // Hash the bytes as they were decoded, since memory may have changed by now.
    static std::uint8_t bytes[Trace::most_instructions * sizeof first->bytes];
    for (const Instruction* last = first; last != end; ++last) {
      if (!last->followed && last + 1 != end) continue;
      const Word hash =
          trace_.checked ? 0 : hash_of_code(bytes, copy_bytes(first, last + 1, bytes));
      cache_.add_source({first->pc, last->next()}, hash);
      first = last + 1;
    }
  }

  /// The instruction before which the block's increment is cheapest. Null if no increment is
  /// needed, or if it can go where rcx is spilled anyway.
  const Instruction* increment_position(const Instruction* first, const Instruction* end) const {
    if (!block_->needs_increment) return nullptr;
    // In a hot trace, a late increment is saved whenever a side exit is taken before it.
    for (std::ptrdiff_t index = 0; index < end - first; ++index) {
      const Instruction* instruction = trace_.is_hot ? end - 1 - index : first + index;
      if (frees_flags(instruction->shape)) return instruction;
    }
    if (probes_) return first;  // r11 is free there.
    if (trace_.checked || (is_indirect(end[-1].shape.kind) && !end[-1].followed)) return nullptr;
    for (const Instruction* instruction = first; instruction != end; ++instruction) {
      if (frees_register(instruction->shape)) return instruction;
    }
    return first;
  }

  void write_block(const Instruction* first, const Instruction* end) {
    const bool is_listed = !trace_.is_hot || first->is_listed;
    BlockWriter& block = block_.emplace(lock_, code_, std::span{first, end},
                                        cache_.add_block(first->pc, is_listed ? code_.here() : 0));
    // The dispatcher inspects the thread first, and may resume it just after the exit.
    if (first->shape.kind == InstructionKind::legacy_call)
      code_.exit(Exit::legacy_call, first->pc, jmp);
    if (first->shape.kind == InstructionKind::read_counter)
      code_.exit(Exit::read_counter, first->pc, jmp);
    if (first->shape.loads_gs) write_gs_exit(code_, *first);
    if (first->shape.loads_flags) write_trap_flag_check(first, end);
    if (trace_.section != nullptr && !rseq_) rseq_.emplace(code_, *trace_.section);
    hooks::on_block(block);
    if (process.fills_logs) probes_.emplace(lock_, code_, block.logs, first, end);
    const Instruction* const place = increment_position(first, end);
    if (trace_.checked) {
      const bool counts = place == nullptr && std::exchange(block.needs_increment, false);
      write_code_check(code_, first, end,
                       {.takes_samples = takes_samples_, .counts = counts ? block.index : 0});
    }
    // Only after the code check is it certain that the block will overwrite the flags.
    if (probes_) probes_->write_room_check();
    hooks::on_block_entry(block);
    for (const Instruction* instruction = first; instruction != end; ++instruction) {
      guards_.before(block, *instruction);
      if (instruction == place) count_before(instruction->shape);
      if (probes_) probes_->before(*instruction);
      if (block.wants_instructions) hooks::before_instruction(block, *instruction);
      write_instruction(*instruction);
      if (probes_) probes_->after(*instruction);
      if (process.code_log != nullptr) log_copy_of(*instruction);
    }
  }

  /// The trap flag would single-step our code too, so a `popf` that sets it has to run natively.
  void write_trap_flag_check(const Instruction* first, const Instruction* end) {
    if (trace_.checked) write_code_check(code_, first, end);
    code_.spill(rcx, r11);
    code_.bytes(0x0f, 0xb7, 0x0c, 0x24);  // movzx ecx, word [rsp]
    code_.bytes(0x0f, 0xb6, 0xcd);        // movzx ecx, ch
    // Shifts out all but the lowest bit, and changes no flag.
    for (int twice = 0; twice < 2; ++twice)
      code_.bytes(0x8d, 0x0c, 0xcd, 0, 0, 0, 0);  // lea ecx, [8 * rcx]
    code_.bytes(0x8d, 0x0c, 0x09);                // lea ecx, [rcx + rcx]
    code_.bytes(0x0f, 0xb6, 0xc9);                // movzx ecx, cl
    code_.exit_unless_rcx_is_zero(Exit::sets_trap_flag, first->pc);
    code_.unspill(rcx, r11);
  }

  /// Adds to the code log. All code emitted since the last instruction is attributed to this one.
  void log_copy_of(const Instruction& instruction) {
    if (pid_ == 0) pid_ = static_cast<int>(sys(SYS_getpid));
    process.code_log->add({.copy = logged_up_to_,
                           .original = instruction.pc,
                           .pid = pid_,
                           .size = static_cast<std::uint16_t>(code_.here() - logged_up_to_)});
    logged_up_to_ = code_.here();
  }

  void count_before(const Shape& shape) {
    if (frees_flags(shape)) {
      count_in_place(code_, block_->index);
      if (hot_passes_ != 0 && std::ranges::any_of(block_->instructions, may_close_loop))
        write_loop_poll(code_, block_->index, block_->pc(), hot_passes_);
    } else if (frees_register(shape) && !probes_) {
      count_through(code_, shape.overwrites, block_->index);
    } else {
      count_with_spill(code_, block_->index);
    }
    block_->needs_increment = false;
  }

  void count_through_rcx() {
    count_through(code_, rcx, block_->index);
    block_->needs_increment = false;
  }

  void write_instruction(const Instruction& instruction) {
    const Shape& shape = instruction.shape;
    falls_through_ = true;
    switch (shape.kind) {
      case InstructionKind::plain:
      case InstructionKind::breakpoint:
      case InstructionKind::trap:
      case InstructionKind::legacy_call:
      case InstructionKind::read_counter:
        if (shape.loads_gs) return write_rest_of_gs_load(code_, instruction);
        if (shape.rip_relative || shape.uses_gs) return write_relocated(code_, instruction);
        if (!trace_.is_hot || !does_nothing(instruction))
          code_.copy(instruction.bytes, shape.length);
        return code_.complete(instruction,
                              probes_ ? probes_->effect_of(instruction) : RecoveryStep::none);
      case InstructionKind::conditional:
        return write_conditional(instruction);
      case InstructionKind::loop:
        return write_loop(instruction);
      case InstructionKind::read_gs:
      case InstructionKind::write_gs:
        return write_gs_base(instruction);
      default:
        falls_through_ = false;
        return write_transfer(instruction);
    }
  }

  void write_transfer(const Instruction& instruction) {
    switch (instruction.shape.kind) {
      case InstructionKind::call:
        push_return_address(code_, instruction);
        return write_jump(instruction);
      case InstructionKind::transaction:
        // Abort at once. That is always allowed, and the first counter or exit would abort anyway.
        code_.bytes(0xb8);  // mov eax, 0
        code_.dword(0);
        [[fallthrough]];
      case InstructionKind::jump:
        return write_jump(instruction);
      case InstructionKind::system_call:
        return code_.exit(Exit::system_call, instruction.next(), jmp);
      case InstructionKind::request:
        return write_request(code_, instruction);
      case InstructionKind::invalid:
        return code_.bytes(0x0f, 0x0b);  // ud2
      default:
        return instruction.followed ? guards_.write_branch(*block_, instruction)
                                    : write_indirect(instruction);
    }
  }

  void write_conditional(const Instruction& branch) {
    const unsigned leaves_if = branch.condition() ^ (branch.followed ? 1 : 0);
    side_exits_.write(*block_, &branch + 1, branch.followed ? branch.next() : branch.target(), 0x0f,
                      0x80 | leaves_if);
    branch.followed ? code_.arrive(branch.target(), branch.shape.events) : code_.complete(branch);
  }

  void write_jump(const Instruction& branch) {
    code_.arrive(branch.target(), branch.shape.events);
    if (!branch.followed) code_.exit(Exit::branch, branch.target(), jmp);
  }

  void write_loop(const Instruction& branch) {
    code_.copy(branch.bytes, branch.shape.length - 1U);
    code_.bytes(2);
    code_.complete(branch);
    const Address not_taken = code_.skip(0xeb);
    code_.arrive(branch.target());
    code_.exit(Exit::branch, branch.target(), jmp);
    code_.land(not_taken);
    code_.arrive(branch.next());
  }

  void write_gs_base(const Instruction& instruction) {
    const Shape& shape = instruction.shape;
    const auto name = static_cast<Register>((instruction.bytes[shape.modrm] & 7) |
                                            (instruction.extension_bits() & 1) << 3);
    const bool wide = instruction.has_rex_w();
    if (shape.kind == InstructionKind::write_gs) {
      code_.on_thread(0x89, name, THREAD_PROGRAM_GS, wide);
      if (!wide) code_.store_dword(THREAD_PROGRAM_GS + 4, 0);
    } else {
      code_.load(name, THREAD_PROGRAM_GS, wide);
    }
    code_.complete(instruction);
  }

  void write_indirect(const Instruction& branch) {
    const Shape& shape = branch.shape;
    code_.spill(rcx, r11);
    if (shape.kind != InstructionKind::ret) {
      write_target_load(code_, r11, branch);
      if (probes_) probes_->write_target();
      if (shape.kind == InstructionKind::indirect_call) push_return_address(code_, branch);
    } else if (shape.immediate_size == 0) {
      code_.bytes(0x41, 0x5b);  // pop r11
    } else {
      code_.bytes(0x4c, 0x8b, 0x1c, 0x24);  // mov r11, [rsp]
      code_.offset(rsp, rsp, branch.popped_bytes());
    }
    code_.complete(branch, RecoveryStep::goes_to_r11);
    if (block_->needs_increment) count_through_rcx();
    hooks::after_indirect_branch(*block_);
    if (probes_) probes_->write_late_room_check();
    if (hot_passes_ == 0) return cache_.branch_table().write_jump(code_);
    write_polling_jump(code_, block_->index, branch.pc, hot_passes_);
  }

  const Locked& lock_;
  CodeCache& cache_;
  FragmentWriter code_;
  const Trace& trace_;
  SideExits side_exits_{code_, trace_};
  Guards guards_{code_, trace_, side_exits_};
  std::optional<BlockWriter> block_;  ///< The block that is being written.
  std::optional<Probes> probes_;      ///< That block's logging code, while the logs are on.
  std::optional<RseqPrologue> rseq_;
  Address logged_up_to_ = code_.here();
  int pid_ = 0;
  bool falls_through_ = false;
  const bool takes_samples_ = trace_.checked && may_freeze(lock_, trace_.instructions[0].pc);
  /// 0 if the trace does not poll.
  const std::uint32_t hot_passes_ =
      trace_.is_hot || trace_.checked || trace_.section != nullptr ? 0 : hot_passes(lock_);
};

}  // namespace

BlockIndex emit(const Locked& lock, const Trace& trace, bool with_entry) {
  return Emitter{lock, trace}.run(with_entry);
}

void emit_entry(const Locked& lock, BlockIndex block) {
  CodeCache& cache = code_cache(lock);
  const Address pc = cache.block(block).pc;
  FragmentWriter code{cache};
  const Address entry = code.here();
  write_entry(code, pc);
  code.unspill(rcx, r11);
  code.exit(Exit::branch, pc, jmp);
  code.finish();
  cache.add_entry(block, entry);
}

}  // namespace perftally::translator
