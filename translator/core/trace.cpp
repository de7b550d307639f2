#include "translator/core/trace.hpp"

#include "translator/core/code_cache.hpp"
#include "translator/core/code_reader.hpp"
#include "translator/core/hooks.hpp"
#include "translator/core/hot/promotion.hpp"
#include "translator/core/reuse/reuse.hpp"
#include "translator/linux/signals/rseq.hpp"
#include "translator/x86_64/decoding/patterns.hpp"

namespace perftally::translator {
namespace {

/// Code after a conditional branch is translated on the guess that it will run.
constexpr unsigned most_guesses = 16;
/// Checked code is several times as large, so a wrong guess wastes more room.
constexpr unsigned most_checked_guesses = 2;
constexpr unsigned most_follows = 2;
constexpr Address function_alignment = 16;

class Tracer {
 public:
  Tracer(const Locked& lock, Trace& trace, Address pc)
      : lock_{lock}, trace_{trace}, pc_{pc}, reader_{lock, pc} {
    trace.size = 0;
    trace.is_hot = false;
    trace.section = rseq_section_at(pc);
  }

  void run() {
    trace_.section != nullptr ? take_whole_section() : take_blocks();
    trace_.checked = reader_.needs_checks();
    trace_.end = pc_;
  }

 private:
  void take_blocks() {
    while (trace_.size < Trace::most_instructions && rseq_section_at(pc_) == nullptr) {
      Instruction& instruction = trace_.instructions[trace_.size];
      reader_.read(instruction, pc_);
      if (instruction.shape.kind >= InstructionKind::odd) break;
      if (trace_.size != 0 && must_come_first(instruction.shape)) break;
      if (trace_.size != 0 && process.needs.splits_traces && hooks::must_start_trace(lock_, pc_))
        break;
      if (assumes_fault_handler_) assume_fault_handler(instruction.shape);
      instruction.starts_block = block_bytes_ == 0;
      ++trace_.size;
      look_for_rseq_section(lock_, instruction);
      if (!step_over(instruction)) break;
      if (block_bytes_ == 0 && code_cache(lock_).find(pc_) != 0) break;
    }
    split_at_loop_heads();
  }

  /// Each instruction is a block, so that any branch within the section stays in its fragment.
  void take_whole_section() {
    const Address end = trace_.section->start + trace_.section->length;
    for (; pc_ < end && trace_.size < Trace::most_instructions; ++trace_.size) {
      Instruction& instruction = trace_.instructions[trace_.size];
      reader_.read(instruction, pc_);
      const InstructionKind kind = instruction.shape.kind;
      if (kind != InstructionKind::plain && kind != InstructionKind::conditional &&
          kind != InstructionKind::jump)
        break;
      instruction.starts_block = true;
      pc_ = instruction.next();
    }
    if (pc_ == end) return;
    trace_.size = 0;
    trace_.instructions[0].shape.kind = InstructionKind::odd;
  }

  /// False if the trace ends here.
  bool step_over(Instruction& instruction) {
    const Shape& shape = instruction.shape;
    pc_ = instruction.next();
    block_bytes_ += shape.length;
    cheap_to_count_ = cheap_to_count_ || frees_flags(shape);
    const bool full = block_bytes_ + Instruction::longest > Trace::most_block_bytes;
    if (is_straight_line(shape.kind)) {
      // Any store, even a push, may change the instructions after it.
      if (full || (reader_.area().changeable && (shape.events & bit(stores)) != 0)) end_block();
      return true;
    }
    switch (shape.kind) {
      case InstructionKind::conditional:
      case InstructionKind::loop:
        end_block();
        return ++guesses_ <= (reader_.area().changeable ? most_checked_guesses : most_guesses);
      case InstructionKind::jump:
      case InstructionKind::call:
        if (full || !worth_following(instruction)) return false;
        instruction.followed = true;
        ++follows_;
        pc_ = instruction.target();
        return true;
      default:
        return false;
    }
  }

  void end_block() {
    block_bytes_ = 0;
    cheap_to_count_ = false;
    follows_ = 0;
  }

  /// Whether to continue the block at the branch's target. Copying the target's code saves a
  /// counter but takes room. That pays in code that is likely to run, and for calls: each call
  /// through a PLT then gets its own indirect jump, which has only one target.
  [[nodiscard]] bool worth_following(const Instruction& branch) const {
    const Address target = branch.target();
    if (reader_.needs_checks() || follows_ == most_follows_ ||
        !reader_.area().range.contains(target))
      return false;
    return !cheap_to_count_ || guesses_ < 2 || target % function_alignment == 0;
  }

  /// Starts a block at each loop head. Otherwise the head would be translated a second time, and
  /// the loop would jump between the two copies.
  void split_at_loop_heads() {
    for (std::uint32_t last = 0; last < trace_.size; ++last) {
      const Instruction& branch = trace_.instructions[last];
      if ((branch.shape.events & bit(conditional_branches)) == 0) continue;
      const Address head = branch.target();
      if (head > branch.pc) continue;
      for (std::uint32_t index = 0; index <= last; ++index) {
        if (trace_.instructions[index].pc == head) trace_.instructions[index].starts_block = true;
      }
    }
  }

  const Locked& lock_;
  Trace& trace_;
  Address pc_;
  CodeReader reader_;
  /// Where there are hot traces, copying is left to them, and first translations stay small.
  const unsigned most_follows_ = hot_passes(lock_) != 0 ? 0 : most_follows;
  const bool assumes_fault_handler_ = must_assume_fault_handler(lock_, pc_);
  unsigned block_bytes_ = 0;
  bool cheap_to_count_ = false;
  unsigned guesses_ = 0;
  unsigned follows_ = 0;
};

}  // namespace

Trace& trace_buffer(const Locked& /*lock*/) {
  static Trace trace;
  return trace;
}

const Trace& trace_from(const Locked& lock, Address pc) {
  Trace& trace = trace_buffer(lock);
  Tracer{lock, trace, pc}.run();
  return trace;
}

}  // namespace perftally::translator
