#include "translator/core/trace.hpp"

#include "translator/core/code_cache.hpp"
#include "translator/core/code_map.hpp"
#include "translator/linux/memory_calls.hpp"
#include "translator/linux/signals/rseq.hpp"
#include "translator/support/memory.hpp"
#include "translator/tools/only_in/only_in.hpp"
#include "translator/tools/pmu/sampling/breakpoints.hpp"
#include "translator/x86_64/decoding/decoder.hpp"

namespace perftally::translator {
namespace {

/// Code after a conditional branch is translated on the guess that it will run.
constexpr unsigned most_guesses = 16;
constexpr unsigned most_follows = 2;
constexpr Address function_alignment = 16;

/// Whether it is a `mov`, `lea` or `xchg` that may point rsp anywhere.
bool may_switch_stacks(const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  const std::uint8_t opcode = instruction.bytes[shape.prefixes];
  if (shape.modrm == 0) return opcode == 0xb8 + rsp || opcode == 0x90 + rsp;
  const std::uint8_t modrm = instruction.bytes[shape.modrm];
  const bool to_reg = opcode == 0x8b || opcode == 0x8d || opcode == 0x87;
  const bool to_rm = opcode == 0x89 || opcode == 0xc7 || opcode == 0x87;
  // r12 has the same low bits, and mistaking it for rsp costs only time.
  return (to_reg && (modrm >> 3 & 7) == rsp) || (to_rm && (modrm & 0xc7) == 0xc0 + rsp);
}

/// Whether a store could reach the instructions after it. One to a stack elsewhere does not.
bool may_write_code(const Instruction& instruction, bool stack_is_elsewhere) {
  const Shape& shape = instruction.shape;
  if ((shape.events & bit(stores)) == 0) return false;
  if (!stack_is_elsewhere) return true;
  const std::uint8_t opcode = instruction.bytes[shape.prefixes];
  if (shape.modrm == 0) return (opcode & 0xf8) != 0x50 && (opcode & 0xfd) != 0x68;  // push
  const std::uint8_t* modrm = instruction.bytes + shape.modrm;
  return (modrm[0] & 7) != rsp || modrm[1] != 0x24 || instruction.extension_bits() != 0;
}

/// The translator has to look at the thread when it gets to one of these.
bool must_come_first(const Shape& shape) {
  return shape.kind == Kind::legacy_call || shape.kind == Kind::read_counter ||
         shape.kind == Kind::breakpoint || shape.loads_gs || shape.loads_flags;
}

class Tracer {
 public:
  Tracer(const Locked& lock, Trace& trace, Address pc, Address stack)
      : lock_{lock}, trace_{trace}, pc_{pc}, area_{code_map(lock).area(pc)} {
    stack_is_elsewhere_ = !area_.range.overlaps({stack - 1, stack + 1});
    trace.size = 0;
    trace.section = rseq_section_at(pc);
    // Where threads run natively, any mapping may change without our seeing the call.
    trace.checked = area_.changeable || !process.launched();
  }

  void run() {
    if (trace_.section != nullptr) return take_whole_section();
    while (trace_.size < Trace::most_instructions && rseq_section_at(pc_) == nullptr) {
      Instruction& instruction = trace_.instructions[trace_.size];
      fetch(instruction);
      if (instruction.shape.kind >= Kind::odd) break;
      if (trace_.size != 0 && must_come_first(instruction.shape)) break;
      if (trace_.size != 0 && process.sampled_events != 0 && pmu::has_breakpoint(pc_)) break;
      if (trace_.size != 0 && process.only_in && is_entry(lock_, pc_)) break;
      instruction.starts_block = block_bytes_ == 0;
      instruction.followed = false;
      ++trace_.size;
      look_for_rseq_section(lock_, instruction);
      if (!step_over(instruction)) break;
      if (block_bytes_ == 0 && code_cache(lock_).find(pc_) != 0) break;
    }
    if (trace_.size != 0) trace_.instructions[trace_.size - 1].followed = false;
    split_at_loop_heads();
  }

 private:
  /// Each instruction is a block, so that any branch within the section stays in its fragment.
  void take_whole_section() {
    const Address end = trace_.section->start + trace_.section->length;
    for (; pc_ < end && trace_.size < Trace::most_instructions; ++trace_.size) {
      Instruction& instruction = trace_.instructions[trace_.size];
      fetch(instruction);
      const Kind kind = instruction.shape.kind;
      if (kind != Kind::plain && kind != Kind::conditional && kind != Kind::jump) break;
      instruction.starts_block = true;
      instruction.followed = false;
      pc_ = instruction.next();
    }
    if (pc_ == end) return;
    trace_.size = 0;
    trace_.instructions[0].shape.kind = Kind::odd;
  }

  /// A mapping may reach past the end of its file, or be gone where we see no system calls.
  bool page_is_there(Address address) {
    if (page_floor(address) == last_page_) return true;
    if (trace_.size != 0 && fills_pages_itself()) return false;
    static Address seen[1024];
    Address& page = seen[address / page_size % 1024];
    if ((trace_.checked || page != page_floor(address)) && !readable(address, 1)) return false;
    last_page_ = page = page_floor(address);
    return true;
  }

  bool can_fetch(Address address) {
    if (!area_.range.contains(address)) {
      CodeMap& map = code_map(lock_);
      const CodeArea next = trace_.size == 0 ? map.area(address) : map.known_area(address);
      if (next.changeable != area_.changeable && trace_.size != 0) return false;
      trace_.checked = trace_.checked || next.changeable;
      area_ = next;
    }
    return area_.executable && page_is_there(address);
  }

  /// Works on a copy of the bytes, since another thread may be changing them.
  void fetch(Instruction& instruction) {
    instruction.pc = pc_;
    instruction.shape.kind = Kind::cut_short;
    if (!can_fetch(pc_)) return;
    const std::size_t in_page = page_floor(pc_) + page_size - pc_;
    if (in_page < sizeof instruction.bytes) {
      __builtin_memcpy(instruction.bytes, pointer<void>(pc_), in_page);
      decode(lock_, instruction, in_page);
      if (instruction.shape.kind != Kind::cut_short || !can_fetch(pc_ + in_page)) return;
    }
    __builtin_memcpy(instruction.bytes, pointer<void>(pc_), sizeof instruction.bytes);
    decode(lock_, instruction, Instruction::longest);
  }

  /// False if the trace ends here.
  bool step_over(Instruction& instruction) {
    const Shape& shape = instruction.shape;
    pc_ = instruction.next();
    block_bytes_ += shape.length;
    cheap_to_count_ = cheap_to_count_ || frees_flags(shape);
    const bool full = block_bytes_ + Instruction::longest > Trace::most_block_bytes;
    // What follows a paired call is where its return lands.
    switch (is_paired_call(shape) ? Kind::conditional : shape.kind) {
      case Kind::plain:
      case Kind::read_gs:
      case Kind::write_gs:
        if (area_.changeable && may_switch_stacks(instruction)) stack_is_elsewhere_ = false;
        if (full || (area_.changeable && may_write_code(instruction, stack_is_elsewhere_)))
          end_block();
        return true;
      case Kind::conditional:
      case Kind::loop:
        end_block();
        return ++guesses_ <= most_guesses;
      case Kind::jump:
      case Kind::call:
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

  /// A copy of the target's first block saves a counter, but costs room. That pays in code which
  /// is likely to run, and for a function: each call through a PLT then has an indirect jump of
  /// its own, with one target.
  [[nodiscard]] bool worth_following(const Instruction& branch) const {
    const Address target = branch.target();
    if (trace_.checked || follows_ == most_follows || !area_.range.contains(target)) return false;
    return !cheap_to_count_ || guesses_ < 2 || target % function_alignment == 0;
  }

  /// Else the loop would run in a copy of its head, and jump back here from that.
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
  CodeArea area_;
  Address last_page_ = 1;
  unsigned block_bytes_ = 0;
  bool cheap_to_count_ = false;
  bool stack_is_elsewhere_ = true;
  unsigned guesses_ = 0;
  unsigned follows_ = 0;
};

/// What an instruction overwrites is dead only if it completes.
bool fault_would_show(const Shape& shape) { return shape.may_fault && process.handles_faults; }

}  // namespace

bool frees_flags(const Shape& shape) { return shape.overwrites_flags && !fault_would_show(shape); }

bool frees_register(const Shape& shape) {
  return shape.overwrites != no_register && !fault_would_show(shape);
}

const Trace& trace_from(const Locked& lock, Address pc, Address stack) {
  static Trace trace;
  Tracer{lock, trace, pc, stack}.run();
  return trace;
}

}  // namespace perftally::translator
