// The trace grows by *steps*, each from a branch or block to the next. It *owns* a step if it
// brings most of that code's passes. Other code is *copied*, and only on trial: a copy is kept if
// it soon reaches a return, an indirect branch or the head of the trace, and so saves a jump and a
// counter.

#include "translator/core/hot/hot_trace.hpp"

#include <algorithm>

#include "translator/core/code_reader.hpp"
#include "translator/linux/memory_calls.hpp"
#include "translator/linux/signals/rseq.hpp"
#include "translator/x86_64/decoding/patterns.hpp"

namespace perftally::translator {
namespace {

constexpr std::uint32_t most_steps = 96;
constexpr unsigned most_calls = 8;
// The most instructions that are copied: of a function, of the end of one, and in an unrolled loop.
constexpr std::uint32_t longest_inlined = 160;
constexpr std::uint32_t longest_tail = 24;
constexpr std::uint32_t longest_unrolled = 48;
constexpr std::uint32_t longest_spin_wait = 8;
/// A branch that leaves more often than this ends its block, which is cheaper than a side exit.
constexpr Word most_side_exits = Odds::whole / 4;

class HotTracer {
 public:
  HotTracer(const Locked& lock, Profile& profile, Trace& trace, BlockIndex head)
      : lock_{lock},
        cache_{code_cache(lock)},
        profile_{profile},
        trace_{trace},
        pc_{cache_.block(head).pc},
        passes_{profile.passes_left(head)},
        reader_{lock, pc_} {
    trace.size = 0;
    trace.is_hot = true;
    trace.checked = false;
    trace.section = nullptr;
  }

  void run() {
    // A hot trace has no checks. And the first read of a page may wait for another thread.
    if (reader_.needs_checks() || fills_pages_itself()) return;
    while (begin_step() && read_step() && follow_step()) {
      if (!is_copying_) keep();
    }
    trace_.size = reader_.needs_checks() ? 0 : kept_.size;
    trace_.end = kept_.end;
    for (const Step& step : std::span{steps_, kept_.steps})
      profile_.absorb(step.block, step.passes);
    aim_last_branch();
  }

 private:
  struct Step {
    std::uint32_t first;  ///< The index of its first instruction.
    BlockIndex block;     ///< The block that starts at the same address, if any.
    Word passes;
    unsigned frame;  ///< Tells apart the inlined calls, and the copies of an unrolled loop.
    bool is_copy;
  };
  struct Call {
    Address return_address;
    unsigned frame;
  };

  /// The trace may end here.
  void keep() {
    kept_ = {trace_.size, step_count_, pc_, passes_};
    is_copying_ = false;
  }

  void start_copy(std::uint32_t most) {
    is_copying_ = true;
    end_of_copy_ = trace_.size + most;
    depth_of_copy_ = depth_;
  }

  /// Decides whether the trace goes on at `pc_`, and whether other code may join it there.
  bool begin_step() {
    if (step_count_ == most_steps || rseq_section_at(pc_) != nullptr) return false;
    for (const Step& step : std::span{steps_, step_count_}) {
      if (trace_.instructions[step.first].pc != pc_ || step.frame != frame_) continue;
      if (!close_loop(step)) return false;
      break;
    }
    const BlockIndex block = cache_.find(pc_);
    const Word passes = profile_.passes(block);
    const bool is_head = step_count_ == 0;
    if (!is_head && !is_copying_ && (profile_.is_hot(block) || 2 * passes_ < passes))
      start_copy(has_just_called_ ? longest_inlined : longest_tail);
    if (is_copying_ && (trace_.size >= end_of_copy_ || 2 * passes_ < kept_.passes)) return false;
    steps_[step_count_++] = {trace_.size, block, passes_, frame_, is_copying_};
    // Other callers must not enter an inlined call: its return expects this one.
    is_join_ = is_head || (!is_copying_ && depth_ == 0 && 4 * passes_ < 3 * passes);
    return true;
  }

  /// The trace has come back to `step`. Returns true to unroll the loop: a counter that goes up
  /// every few cycles would have to wait for itself.
  bool close_loop(const Step& step) {
    if (last_unrolled_ == 0 || step.first != last_unrolled_) {
      if (step.is_copy) return false;
      Instruction& head = trace_.instructions[step.first];
      if (step.first != 0 && (is_indirect(head.shape.kind) || step.block == 0))
        return keep(), false;
      head.starts_block = head.is_listed = true;
      loop_start_ = step.first;
    }
    keep();
    const std::uint32_t body = trace_.size - step.first;
    if (trace_.size - loop_start_ + body > longest_unrolled) return false;
    last_unrolled_ = trace_.size;
    frame_ = ++frames_;
    start_copy(body + 1);
    return true;
  }

  /// Reads up to a branch or to the start of another block. False if that code must stay cold.
  bool read_step() {
    const std::uint32_t first = trace_.size;
    do {
      if (trace_.size == Trace::most_instructions) return false;
      Instruction& instruction = trace_.instructions[trace_.size];
      reader_.read(instruction, pc_);
      if (!can_be_hot(instruction.shape) || rseq_section_at(pc_) != nullptr) return false;
      look_for_rseq_section(lock_, instruction);
      instruction.is_listed = trace_.size == first && is_join_;
      instruction.starts_block = instruction.is_listed || ends_block_ ||
                                 trace_.size - block_start_ == Trace::most_hot_block;
      if (instruction.starts_block) block_start_ = trace_.size, ends_block_ = false;
      pc_ = instruction.next();
    } while (is_straight_line(trace_.instructions[trace_.size++].shape.kind) &&
             cache_.find(pc_) == 0);
    return !starts_spin_wait(first);
  }

  /// Tools recognise a spin loop by its block, so it stays cold. A poll or a signal may have
  /// started another block inside the loop, so this reads on to the next branch.
  bool starts_spin_wait(std::uint32_t first) {
    const std::uint32_t most = std::min(first + longest_spin_wait, Trace::most_instructions);
    std::uint32_t end = trace_.size;
    for (; end < most && is_straight_line(trace_.instructions[end - 1].shape.kind); ++end) {
      reader_.read(trace_.instructions[end], trace_.instructions[end - 1].next());
      if (!can_be_hot(trace_.instructions[end].shape)) break;
    }
    return is_spin_wait({trace_.instructions + first, end - first});
  }

  /// Moves `pc_` to the likely successor. False if there is none.
  bool follow_step() {
    Instruction& last = trace_.instructions[trace_.size - 1];
    const InstructionKind kind = last.shape.kind;
    if (kind != InstructionKind::jump && kind != InstructionKind::indirect_jump)
      has_just_called_ = false;
    if (kind == InstructionKind::conditional) return follow_conditional(last);
    if (is_straight_line(kind)) return true;
    const Address target = is_indirect(kind) ? expected_target(last) : last.target();
    if (target == 0) return keep(), false;
    pc_ = target;
    last.followed = true;
    if (kind == InstructionKind::ret && depth_ != 0) {
      frame_ = calls_[--depth_].frame;
      if (is_copying_ && depth_ < depth_of_copy_) keep();
    } else if (kind == InstructionKind::ret) {
      frame_ = ++frames_;
      keep();
    } else if (kind == InstructionKind::call || kind == InstructionKind::indirect_call) {
      if (depth_ == most_calls) return false;
      calls_[depth_++] = {last.next(), std::exchange(frame_, ++frames_)};
      has_just_called_ = true;
    }
    // A stub of the PLT is always worth its room.
    if (kind == InstructionKind::indirect_jump && trace_.size - kept_.size <= 2) keep();
    // Code elsewhere may be a trampoline or a hook, which only the dispatcher knows.
    if (reader_.area().range.contains(target) || cache_.find(target) != 0) return true;
    if (!is_copying_) keep();
    return false;
  }

  bool follow_conditional(Instruction& branch) {
    const Word taken = profile_.odds_of(branch).share;
    branch.followed = 2 * taken > Odds::whole;
    const Odds stays{std::max(taken, Odds::whole - taken)};
    if (branch.followed) pc_ = branch.target();
    passes_ = stays.of(passes_);
    ends_block_ = Odds::whole - stays.share > most_side_exits;
    if (cache_.find(pc_) != 0) return true;
    if (!is_copying_) keep();
    return false;
  }

  /// 0 if the branch has no likely target.
  [[nodiscard]] Address expected_target(const Instruction& branch) const {
    // A wrong guess goes to the block at the branch's own address, which must not guess again.
    if (branch.is_listed || !can_guard(branch)) return 0;
    if (branch.shape.kind == InstructionKind::ret && depth_ != 0)
      return calls_[depth_ - 1].return_address;
    const Address target = Profile::usual_target(branch);
    return cache_.find(target) != 0 ? target : 0;
  }

  /// A trace that ends in a conditional branch leaves by it and by a jump after it. The likely way
  /// should need only the branch.
  void aim_last_branch() {
    if (trace_.size == 0) return;
    Instruction& last = trace_.instructions[trace_.size - 1];
    if (last.shape.kind != InstructionKind::conditional) return;
    last.followed = !last.followed;
    trace_.end = last.followed ? last.target() : last.next();
  }

  const Locked& lock_;
  const CodeCache& cache_;
  Profile& profile_;
  Trace& trace_;
  Address pc_;
  Word passes_;  ///< How many passes would have got this far.
  CodeReader reader_;

  Step steps_[most_steps];
  std::uint32_t step_count_ = 0;
  struct {
    std::uint32_t size;
    std::uint32_t steps;
    Address end;
    Word passes;
  } kept_{};

  Call calls_[most_calls];
  unsigned depth_ = 0;
  unsigned frame_ = 0;
  unsigned frames_ = 0;
  bool has_just_called_ = false;

  bool is_copying_ = false;
  std::uint32_t end_of_copy_ = 0;
  unsigned depth_of_copy_ = 0;
  std::uint32_t loop_start_ = 0;
  std::uint32_t last_unrolled_ = 0;  ///< Where the last copy of that loop starts.

  std::uint32_t block_start_ = 0;
  bool is_join_ = false;
  bool ends_block_ = false;
};

}  // namespace

const Trace& hot_trace_from(const Locked& lock, Profile& profile, BlockIndex head) {
  Trace& trace = trace_buffer(lock);
  HotTracer{lock, profile, trace, head}.run();
  return trace;
}

}  // namespace perftally::translator
