#include "translator/x86_64/instrumentation/probes.hpp"

#include <initializer_list>
#include <utility>

#include "translator/x86_64/decoding/patterns.hpp"
#include "translator/x86_64/instrumentation/addresses.hpp"
#include "translator/x86_64/instrumentation/stack_window.hpp"

namespace perftally::translator {
namespace {

constexpr RegisterSet ours = set_with(r10, r11);

/// Returns are not logged: a CPU's return stack predicts nearly all of them.
bool is_predicted(InstructionKind kind) {
  return kind == InstructionKind::conditional || kind == InstructionKind::loop ||
         kind == InstructionKind::indirect_jump || kind == InstructionKind::indirect_call;
}

AccessHeader header_of(const Instruction& instruction, const Access& access, unsigned line_size) {
  AccessHeader header{.segment =
                          adds_fs_itself(instruction, access) ? Segment::flat : access.segment};
  if (instruction.shape.repeats || access.size > line_size) {
    header.form = AccessHeader::run;
    header.by_rdi = access.base == rdi;
    header.count = static_cast<std::uint8_t>(access.size);
  }
  if (access.base != Access::by_vector) return header;
  const VectorIndex index = vector_index(instruction);
  header.form = AccessHeader::lanes;
  header.scale_bits = index.scale_bits & 3U;
  header.wide_indices = index.wide;
  header.count = index.lanes;
  return header;
}

}  // namespace

Probes::Probes(const Locked& lock, FragmentWriter& code, const LogOptions& options,
               const Instruction* first, const Instruction* end)
    : lock_{lock},
      code_{code},
      options_{options},
      first_{first},
      end_{end},
      logs_branch_{options.branches && is_predicted(end[-1].shape.kind)} {
  if (!options.accesses) return;
  StackWindow stack{options.line_size};
  for (const Instruction* instruction = first; instruction != end; ++instruction) {
    if (stack.covers(*instruction) || instruction->shape.accesses[0].size == 0) continue;
    logs_[instruction - first] = true;
    last_access_ = instruction;
  }
}

bool Probes::logs_accesses(const Instruction& instruction) const {
  return logs_[&instruction - first_];
}

bool Probes::flags_are_dead() const {
  for (const Instruction* instruction = first_; instruction != end_; ++instruction) {
    const Shape& shape = instruction->shape;
    if (frees_flags(shape)) return true;
    // A fault handler would see the flags, and only some instructions are known not to fault.
    if (shape.reads_flags || (process.handles_faults && !frees_register(shape))) break;
  }
  return false;
}

bool Probes::checks_late() const {
  const Shape& last = end_[-1].shape;
  return is_indirect(last.kind) && !flags_are_dead();
}

/// A block that writes to both logs checks only the log of accesses. The two are emptied together,
/// so the log of branches can overrun by at most the size of the log of accesses.
void Probes::write_room_check() {
  static_assert(Log::size == 1 << 16 && Log::window > 3 * Log::size);
  if (!logs_anything() || checks_late()) return;
  if (flags_are_dead() && last_access_ != nullptr) {
    code_.bytes(0x41, 0xf7, 0xc2);  // test r10d, size
    code_.dword(Log::size);
    return code_.exit(Exit::full_log, first_->pc, 0x0f, 0x85);  // jnz
  }
  if (flags_are_dead()) {
    code_.bytes(0x49, 0x0f, 0xba, 0xe2, 40);                    // bt r10, 40: the branches' bit
    return code_.exit(Exit::full_log, first_->pc, 0x0f, 0x82);  // jc
  }
  code_.spill(rcx);
  write_fullness_test();
  const Address room = code_.skip(0xe3);  // jrcxz
  code_.load(rcx, spill_slot(rcx));
  code_.exit(Exit::full_log, first_->pc, 0xe9);
  code_.land(room);
  code_.unspill(rcx);
}

void Probes::write_late_room_check() {
  if (!logs_anything() || !checks_late()) return;
  write_fullness_test();
  code_.dispatch_unless_rcx_is_zero();
}

/// Makes rcx zero if the log has room. Changes no flag.
void Probes::write_fullness_test() {
  if (last_access_ != nullptr) {
    code_.offset(rcx, r10, -Log::accesses);
  } else {
    code_.offset(rcx, r10, 0);
    code_.swap_bytes(rcx);
    code_.offset(rcx, rcx, -Log::branches);
  }
  code_.bytes(0x0f, 0xc9);        // bswap ecx
  code_.bytes(0x0f, 0xb6, 0xcd);  // movzx ecx, ch: the third byte of what has been written
}

void Probes::lend(RegisterSet wanted) {
  for (const Register name : {r10, r11}) {
    if ((wanted & ~lent_ & set_with(name)) == 0) continue;
    if (name == r10 && !cursors_saved_) code_.store(THREAD_CURSORS, r10);
    cursors_saved_ = cursors_saved_ || name == r10;
    code_.load(name, spill_slot(name));
    code_.mark_lent(name, true);
    lent_ |= set_with(name);
  }
}

/// r11 keeps the program's value until something else is put in it.
void Probes::reclaim(RegisterSet wanted) {
  for (const Register name : {r10, r11}) {
    if ((wanted & lent_ & set_with(name)) == 0) continue;
    if ((changed_ & set_with(name)) != 0) code_.store(spill_slot(name), name);
    if (name == r10) code_.load(r10, THREAD_CURSORS);
    code_.mark_lent(name, false);
    lent_ &= ~set_with(name);
    changed_ &= ~set_with(name);
  }
}

void Probes::before(const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  if (logs_accesses(instruction)) {
    if (shape.repeats) move_cursor();
    for (const Access& access : shape.accesses) {
      if (access.size != 0) write_access(instruction, access);
    }
    if (shape.repeats) {
      code_.mark();
    } else if (&instruction == last_access_) {
      move_cursor();
    }
  }
  const RegisterSet used = (shape.registers | address_registers(instruction)) & ours;
  if ((shape.events & bit(branches)) == 0 && shape.kind != InstructionKind::transaction &&
      shape.kind != InstructionKind::system_call && shape.kind != InstructionKind::request) {
    lend(used);
    changed_ |= shape.registers & ours;
    return;
  }
  if (instruction.followed) return;
  reclaim(ours);
  if (logs_branch_ && shape.kind == InstructionKind::conditional) {
    write_branch(instruction, [&](Word at) { code_.log_condition(at, instruction.condition()); });
  }
  if (shape.kind != InstructionKind::indirect_jump && shape.kind != InstructionKind::indirect_call)
    return;
  lend(used);
  reclaim(set_with(r11));
}

void Probes::after(const Instruction& instruction) {
  // Only now is it known how far a `rep` went, and which way.
  if (instruction.shape.repeats && logs_accesses(instruction)) {
    Word end = written_;
    for (const int index : {1, 0}) {
      const Access& access = instruction.shape.accesses[index];
      if (access.size == 0) continue;
      write_address(instruction, access, end - sizeof(Word), 0);
      end -= AccessHeader::run_size;
    }
    move_cursor();
    code_.mark(effect_of(instruction));
  }
  if (&instruction + 1 == end_) reclaim(ours);
}

void Probes::write_access(const Instruction& instruction, const Access& access) {
  const AccessHeader header = header_of(instruction, access, options_.line_size);
  write_record(instruction, access, header, 0);
  // A scalar is taken to lie in one line. A vector is often not aligned, so both its ends count.
  if (header.form == AccessHeader::single && access.size > sizeof(Word))
    write_record(instruction, access, header, access.size - 1U);
  if (header.form == AccessHeader::lanes) {
    write_index_store(code_, instruction, written_);
    written_ += AccessHeader::words_per_vector * sizeof(Word);
  } else if (header.form == AccessHeader::run) {
    if (!instruction.shape.repeats) write_address(instruction, access, written_, access.size);
    written_ += sizeof(Word);
  }
}

void Probes::write_record(const Instruction& instruction, const Access& access,
                          const AccessHeader& header, Word further) {
  const bool has_header = header.form != AccessHeader::single || header.segment != Segment::flat;
  const Word record = has_header ? written_ + sizeof(Word) : written_;
  write_address(instruction, access, record, further);
  if (access.only_stores && options_.marks_stores)
    code_.log_byte(record + offsetof(AccessRecord, mark), AccessRecord::only_stores);
  write_tag(instruction, record);
  if (has_header) {
    auto word = static_cast<std::uint32_t>(AccessHeader::stamp);
    __builtin_memcpy(&word, &header, sizeof header);
    code_.log_signed(written_, word);
  }
  written_ = record + sizeof(Word);
}

/// Logs the address plus `further`. If that is not 0, r11 must hold the address already.
void Probes::write_address(const Instruction& instruction, const Access& access, Word offset,
                           Word further) {
  Register holder = register_holding(instruction, access);
  if (further != 0) {
    code_.offset(r11, r11, further);
    holder = r11;
  } else if (holder == no_register || (set_with(holder) & ours) != 0 ||
             access.size > sizeof(Word)) {
    lend(address_registers(instruction));
    reclaim(set_with(r11));
    write_access_address(code_, instruction, access);
    holder = r11;
  }
  reclaim(set_with(r10));
  code_.log(offset, holder);
}

/// Stores the tag in two halves, which needs no register.
void Probes::write_tag(const Instruction& instruction, Word offset) {
  if (options_.tag_of == nullptr) return;
  const Word tag = options_.tag_of(lock_, instruction.pc);
  code_.log_dword(offset + Log::to_tag, tag);
  code_.log_dword(offset + Log::to_tag + 4, tag >> 32);
}

void Probes::move_cursor() {
  if (written_ == 0) return;
  reclaim(set_with(r10));
  code_.offset(r10, r10, std::exchange(written_, 0));
  cursors_saved_ = false;
}

RecoveryStep::Effect Probes::effect_of(const Instruction& instruction) const {
  if (!instruction.shape.repeats || !logs_accesses(instruction)) return RecoveryStep::none;
  return instruction.shape.accesses[1].size != 0 ? RecoveryStep::in_two_runs
                                                 : RecoveryStep::in_one_run;
}

template <class Writer>
void Probes::write_branch(const Instruction& branch, Writer write_outcome) {
  code_.swap_bytes(r10);
  code_.log_signed(0, BranchRecord::site_of(branch.pc, options_.branch_sites));
  write_outcome(offsetof(BranchRecord, outcome));
  write_tag(branch, 0);
  code_.offset(r10, r10, sizeof(BranchRecord));
  code_.swap_bytes(r10);
  cursors_saved_ = false;
}

void Probes::write_target(const Instruction& branch) {
  reclaim(ours);
  if (logs_branch_)
    write_branch(branch, [this](Word at) {
      code_.log(offsetof(BranchRecord, target), r11, false);
      code_.log_byte(at, BranchRecord::indirect);
    });
}

void Probes::write_direction(const Instruction& branch, bool taken) {
  if (logs_branch_) write_branch(branch, [&](Word at) { code_.log_byte(at, taken ? 1 : 0); });
}

}  // namespace perftally::translator
