#include "translator/x86_64/instrumentation/probes.hpp"

#include <initializer_list>
#include <span>
#include <utility>

#include "translator/x86_64/decoding/patterns.hpp"
#include "translator/x86_64/instrumentation/addresses.hpp"
#include "translator/x86_64/instrumentation/stack_window.hpp"

namespace perftally::translator {
namespace {

constexpr RegisterSet ours = set_with(r10, r11);

constexpr Word branch_bytes = sizeof(BranchRecord);

// Between two tests for room lie one stretch of code and two blocks. `rep movsb` logs the most for
// its length: two runs for two bytes.
static_assert(Log::access_size + AccessHeader::run_size *
                                     (Log::unchecked_code + Word{2} * Trace::most_block_bytes) <
              Log::window);

bool has_target(InstructionKind kind) {
  using enum InstructionKind;
  return kind == conditional || kind == loop || kind == jump || kind == call || kind == transaction;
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
      finish_at_{first},
      logs_direction_{options.branches && (end[-1].shape.events & bit(conditional_branches)) != 0} {
  if (!options.accesses) return;
  StackWindow stack{options.line_size};
  for (const Instruction* instruction = first; instruction != end; ++instruction) {
    if (stack.covers(*instruction) || instruction->shape.accesses[0].size == 0) continue;
    logs_[instruction - first] = true;
    finish_at_ = instruction->shape.repeats ? instruction + 1 : instruction;
  }
}

bool Probes::logs_accesses(const Instruction& instruction) const {
  return logs_[&instruction - first_];
}

bool Probes::needs_room_check() const {
  const auto is_near = [this](Address to) { return (to ^ first_->pc) < Log::unchecked_code; };
  for (const Instruction& instruction : std::span{first_, end_}) {
    const InstructionKind kind = instruction.shape.kind;
    if (is_indirect(kind) || !is_near(instruction.next())) return true;
    if (!has_target(kind)) continue;
    if (instruction.target() <= instruction.pc || !is_near(instruction.target())) return true;
  }
  return false;
}

bool Probes::checks_late() const {
  return is_indirect(end_[-1].shape.kind) && !flags_are_dead({first_, end_});
}

void Probes::write_room_check() {
  if (!needs_room_check() || checks_late()) return;
  if (flags_are_dead({first_, end_})) {
    code_.on_thread(0x85, r10, Log::full_mask);                 // test
    return code_.exit(Exit::full_log, first_->pc, 0x0f, 0x85);  // jnz
  }
  code_.spill(rcx);
  log_.test_for_room();
  const Address room = code_.skip(0xe3);  // jrcxz
  code_.load(rcx, spill_slot(rcx));
  code_.exit(Exit::full_log, first_->pc, 0xe9);
  code_.land(room);
  code_.unspill(rcx);
}

void Probes::write_late_room_check() {
  if (!checks_late()) return;
  log_.test_for_room();
  code_.dispatch_unless_rcx_is_zero();
}

void Probes::lend(RegisterSet wanted) {
  for (const Register name : {r10, r11}) {
    if ((wanted & ~lent_ & set_with(name)) == 0) continue;
    if (name == r10 && !cursors_saved_) code_.store(THREAD_CURSORS, r10);
    cursors_saved_ = cursors_saved_ || name == r10;
    has_branch_cursor_ = has_branch_cursor_ && name != r11;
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
    if (shape.repeats) code_.mark();
  }
  if (&instruction == finish_at_) finish_records();
  const RegisterSet used = (shape.registers | address_registers(instruction)) & ours;
  if ((shape.events & bit(branches)) == 0 && shape.kind != InstructionKind::transaction &&
      shape.kind != InstructionKind::system_call && shape.kind != InstructionKind::request) {
    lend(used);
    changed_ |= shape.registers & ours;
    return;
  }
  if (instruction.followed) return;
  reclaim(ours);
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
  if (&instruction + 1 != end_) return;
  reclaim(ours);
  if (logs_direction_) write_not_taken();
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
    if (const std::optional<Address> address = constant_address(instruction, access)) {
      write_constant(LogPlace::access(written_), *address + access.size);
    } else if (!instruction.shape.repeats) {
      write_address(instruction, access, written_, access.size);
    }
    written_ += sizeof(Word);
  }
}

void Probes::write_record(const Instruction& instruction, const Access& access,
                          const AccessHeader& header, Word further) {
  const bool has_header = header.form != AccessHeader::single || header.segment != Segment::flat;
  const Word record = has_header ? written_ + sizeof(Word) : written_;
  const LogPlace place = LogPlace::access(record);
  const bool is_marked = access.only_stores && options_.marks_stores;
  if (const std::optional<Address> address = constant_address(instruction, access)) {
    const Word value = *address + further;
    write_constant(place, is_marked ? AccessRecord::as_store(value) : value);
  } else {
    write_address(instruction, access, record, further);
    if (is_marked) log_.store_byte(place + offsetof(AccessRecord, mark), AccessRecord::only_stores);
  }
  if (options_.tag_of != nullptr)
    log_.store_halves(place + Log::to_tag, options_.tag_of(lock_, instruction.pc));
  if (has_header) {
    auto word = static_cast<std::uint32_t>(AccessHeader::stamp);
    __builtin_memcpy(&word, &header, sizeof header);
    log_.store_constant(LogPlace::access(written_), word, /*wide=*/true);
  }
  written_ = record + sizeof(Word);
}

void Probes::write_constant(LogPlace place, Word value) {
  reclaim(set_with(r10));
  if (fits_32_bits(value)) return log_.store_constant(place, value, /*wide=*/true);
  reclaim(set_with(r11));
  code_.move(r11, value);
  log_.store(place, r11);
}

/// Logs the address plus `further`. If that is not 0, the address must just have been logged.
void Probes::write_address(const Instruction& instruction, const Access& access, Word offset,
                           Word further) {
  Register holder = register_holding(instruction, access);
  if (holder == no_register || (set_with(holder) & ours) != 0) {
    if (further == 0) {
      lend(address_registers(instruction));
      reclaim(set_with(r11));
      write_access_address(code_, instruction, access);
    }
    holder = r11;
  }
  if (further != 0) {
    reclaim(set_with(r11));
    code_.offset(r11, holder, further);
    holder = r11;
  }
  reclaim(set_with(r10));
  log_.store(LogPlace::access(offset), holder);
}

void Probes::move_cursor() {
  if (written_ == 0) return;
  reclaim(set_with(r10));
  code_.offset(r10, r10, Cursors::step(std::exchange(written_, 0)));
  cursors_saved_ = false;
}

RecoveryStep::Effect Probes::effect_of(const Instruction& instruction) const {
  if (!instruction.shape.repeats || !logs_accesses(instruction)) return RecoveryStep::none;
  return instruction.shape.accesses[1].size != 0 ? RecoveryStep::in_two_runs
                                                 : RecoveryStep::in_one_run;
}

/// Writes the record of the block's last instruction, just below the branch cursor.
void Probes::write_branch(Register cursor, BranchRecord::Kind kind) {
  const Address pc = end_[-1].pc;
  log_.store_constant(LogPlace::branch(cursor, -branch_bytes),
                      BranchRecord::site_of(pc, options_.branch_sites) | Word{kind} << 24);
  if (options_.tag_of != nullptr)
    log_.store_halves(LogPlace::branch_tag(cursor, -branch_bytes), options_.tag_of(lock_, pc));
}

void Probes::finish_records() {
  if (!logs_direction_) return move_cursor();
  reclaim(ours);
  log_.load_branch_cursor(r11);
  has_branch_cursor_ = true;
  write_branch(r11, BranchRecord::taken);
  code_.offset(r10, r10, Cursors::step(std::exchange(written_, 0), branch_bytes));
  code_.mark(RecoveryStep::logs_branch);
  cursors_saved_ = false;
}

void Probes::write_not_taken() {
  if (!has_branch_cursor_) log_.load_branch_cursor(r11);
  const LogPlace record = LogPlace::branch(r11, has_branch_cursor_ ? -branch_bytes : 0);
  log_.store_byte(record + BranchRecord::kind_offset, BranchRecord::not_taken);
}

/// Returns are not logged: a CPU's return stack predicts nearly all of them.
void Probes::write_target() {
  reclaim(ours);
  if (!options_.branches) return;
  log_.load_branch_cursor(rcx);
  const LogPlace second = LogPlace::branch(rcx, -2 * branch_bytes);
  log_.store(second, r11, /*wide=*/false);
  log_.store_byte(second + BranchRecord::kind_offset, BranchRecord::indirect);
  write_branch(rcx, BranchRecord::indirect);
  code_.move(rcx, Cursors::step(0, 2 * branch_bytes));
  code_.add(r10, rcx);
  cursors_saved_ = false;
}

}  // namespace perftally::translator
