#include "translator/tools/models/probes.hpp"

#include <initializer_list>
#include <utility>

#include "translator/tools/functions/module_map.hpp"
#include "translator/tools/models/addresses.hpp"
#include "translator/tools/models/predictor.hpp"
#include "translator/tools/models/stack_window.hpp"

namespace perftally::translator {
namespace {

constexpr RegisterSet ours = set_with(r10, r11);

/// Returns are taken to be foreseen, as a CPU's stack of them all but ensures.
bool is_predicted(Kind kind) {
  return kind == Kind::conditional || kind == Kind::loop || kind == Kind::indirect_jump ||
         kind == Kind::indirect_call;
}

Preface preface_of(const Instruction& instruction, const Access& access) {
  Preface preface{.segment = adds_fs_itself(instruction, access) ? Preface::flat : access.segment};
  if (instruction.shape.repeats || access.size > 1U << process.geometry.l1d.line_bits) {
    preface.form = Preface::run;
    preface.by_rdi = access.base == rdi;
    preface.count = static_cast<std::uint8_t>(access.size);
  }
  if (access.base != Access::by_vector) return preface;
  const VectorIndex index = vector_index(instruction);
  preface.form = Preface::lanes;
  preface.scale_bits = index.scale_bits & 3U;
  preface.wide_indices = index.wide;
  preface.count = index.lanes;
  return preface;
}

}  // namespace

Probes::Probes(const Locked& lock, FragmentWriter& code, const Instruction* first,
               const Instruction* end)
    : lock_{lock},
      code_{code},
      first_{first},
      end_{end},
      logs_branch_{process.models_any(1 << branch_misses) && is_predicted(end[-1].shape.kind)} {
  if (!process.models_any(1 << l1d_misses | 1 << llc_misses | tlb_events)) return;
  StackWindow stack;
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
    // A handler would see them, and we know only of some instructions that they cannot fault.
    if (shape.reads_flags || (process.handles_faults && !frees_register(shape))) break;
  }
  return false;
}

bool Probes::checks_late() const {
  const Shape& last = end_[-1].shape;
  return is_indirect(last.kind) && !is_paired_call(last) && !flags_are_dead();
}

/// A block with both kinds of record looks only at the log of accesses. Both are emptied together,
/// so the other overruns by no more than that one holds.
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
  const Address room = write_jump_if_room();
  code_.load(rcx, THREAD_REGISTERS + sizeof(Word) * rcx);
  code_.exit(Exit::full_log, first_->pc, 0xe9);
  code_.land(room);
  code_.unspill(rcx);
}

void Probes::write_late_room_check() {
  if (!logs_anything() || !checks_late()) return;
  const Address room = write_jump_if_room();
  code_.jump_near(code_.cache().branch_table().miss());
  code_.land(room);
}

/// Changes rcx, and no flag.
Address Probes::write_jump_if_room() {
  if (last_access_ != nullptr) {
    code_.offset(rcx, r10, -Log::accesses);
  } else {
    code_.offset(rcx, r10, 0);
    code_.swap_bytes(rcx);
    code_.offset(rcx, rcx, -Log::branches);
  }
  code_.bytes(0x0f, 0xc9);        // bswap ecx
  code_.bytes(0x0f, 0xb6, 0xcd);  // movzx ecx, ch: the third byte of what has been written
  return code_.skip(0xe3);        // jrcxz
}

void Probes::lend(RegisterSet wanted) {
  for (const Register name : {r10, r11}) {
    if ((wanted & ~lent_ & set_with(name)) == 0) continue;
    if (name == r10 && !cursors_saved_) code_.store(THREAD_CURSORS, r10);
    cursors_saved_ = cursors_saved_ || name == r10;
    code_.load(name, THREAD_REGISTERS + sizeof(Word) * name);
    code_.mark_lent(name, true);
    lent_ |= set_with(name);
  }
}

/// r11 keeps the program's value until something else is put in it.
void Probes::reclaim(RegisterSet wanted) {
  for (const Register name : {r10, r11}) {
    if ((wanted & lent_ & set_with(name)) == 0) continue;
    if ((changed_ & set_with(name)) != 0) code_.store(THREAD_REGISTERS + sizeof(Word) * name, name);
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
  if ((shape.events & bit(branches)) == 0 && shape.kind != Kind::transaction &&
      shape.kind != Kind::system_call && shape.kind != Kind::request) {
    lend(used);
    changed_ |= shape.registers & ours;
    return;
  }
  if (instruction.followed) return;
  reclaim(ours);
  if (logs_branch_ && shape.kind == Kind::conditional) {
    write_branch(instruction, [&](Word at) { code_.log_condition(at, instruction.condition()); });
  }
  if (shape.kind != Kind::indirect_jump && shape.kind != Kind::indirect_call) return;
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
      end -= Preface::run_size;
    }
    move_cursor();
    code_.mark(effect_of(instruction));
  }
  if (&instruction + 1 == end_) reclaim(ours);
}

void Probes::write_access(const Instruction& instruction, const Access& access) {
  const Preface preface = preface_of(instruction, access);
  write_record(instruction, access, preface, 0);
  // A scalar is taken to lie in one line. A vector is often not aligned, so both its ends count.
  if (preface.form == Preface::single && access.size > sizeof(Word))
    write_record(instruction, access, preface, access.size - 1U);
  if (preface.form == Preface::lanes) {
    write_index_store(code_, instruction, written_);
    written_ += Preface::words_per_vector * sizeof(Word);
  } else if (preface.form == Preface::run) {
    if (!instruction.shape.repeats) write_address(instruction, access, written_, access.size);
    written_ += sizeof(Word);
  }
}

void Probes::write_record(const Instruction& instruction, const Access& access,
                          const Preface& preface, Word further) {
  const bool prefaced = preface.form != Preface::single || preface.segment != Preface::flat;
  const Word record = prefaced ? written_ + sizeof(Word) : written_;
  write_address(instruction, access, record, further);
  if (access.only_stores && process.models_any(tlb_events))
    code_.log_byte(record + offsetof(AccessRecord, mark), AccessRecord::only_stores);
  write_place(instruction, record);
  if (prefaced) {
    auto word = static_cast<std::uint32_t>(Preface::stamp);
    __builtin_memcpy(&word, &preface, sizeof preface);
    code_.log_signed(written_, word);
  }
  written_ = record + sizeof(Word);
}

/// With `further`, r11 must still be as it was left without.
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

/// In halves, which need no register.
void Probes::write_place(const Instruction& instruction, Word offset) {
  if (process.address_map == nullptr) return;
  const CodeLocation place = place_of(lock_, instruction.pc);
  code_.log_dword(offset + Log::to_place, place);
  code_.log_dword(offset + Log::to_place + 4, place >> 32);
}

void Probes::move_cursor() {
  if (written_ == 0) return;
  reclaim(set_with(r10));
  code_.offset(r10, r10, std::exchange(written_, 0));
  cursors_saved_ = false;
}

Step::Effect Probes::effect_of(const Instruction& instruction) const {
  if (!instruction.shape.repeats || !logs_accesses(instruction)) return Step::none;
  return instruction.shape.accesses[1].size != 0 ? Step::in_two_runs : Step::in_one_run;
}

template <class Writer>
void Probes::write_branch(const Instruction& branch, Writer write_outcome) {
  code_.swap_bytes(r10);
  code_.log_signed(0, Predictor::site_of(branch.pc));
  write_outcome(offsetof(BranchRecord, outcome));
  write_place(branch, 0);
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
