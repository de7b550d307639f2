#include "translator/x86_64/hot/guards.hpp"

#include <optional>

#include "translator/x86_64/decoding/patterns.hpp"
#include "translator/x86_64/operands.hpp"

namespace perftally::translator {
namespace {

constexpr std::int64_t word = sizeof(Word);

/// Where a followed return is tested. A test at the return must keep the flags, which takes many
/// instructions. So it is moved up to a place where the flags are dead, if no store comes between.
struct ReturnTest {
  enum Kind : std::uint8_t { at_return, early, not_needed };

  Kind kind;
  Register base;  ///< If `early`: the return address is at `base + offset`, before `place` runs.
  std::uint8_t place;
  std::int32_t offset;
};

ReturnTest return_tests[Trace::most_instructions];  ///< By the index of the return.
std::uint8_t early_returns[Trace::most_instructions];

bool is_call(InstructionKind kind) {
  return kind == InstructionKind::call || kind == InstructionKind::indirect_call;
}

/// What the instruction adds to rsp, if that is a constant.
std::optional<std::int64_t> stack_change(const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  const std::uint8_t* opcode = instruction.bytes + shape.prefixes;
  if (is_call(shape.kind)) return -word;
  if (shape.kind == InstructionKind::ret) return instruction.popped_bytes();
  if ((shape.registers & set_with(rsp)) == 0) return 0;
  const bool has_only_rex = shape.prefixes == (shape.extension == Extension::rex ? 1 : 0);
  if (!has_only_rex) return {};
  const bool names_rsp = (*opcode & 7) == rsp && (instruction.extension_bits() & 1) == 0;
  if ((*opcode & 0xf0) == 0x50 && !names_rsp) return *opcode < 0x58 ? -word : word;  // push, pop
  if (instruction.bytes[0] != 0x48) return {};
  if (opcode[0] == 0x89 && (opcode[1] & 0xf8) == 0xe0 && opcode[1] != 0xe4)
    return 0;  // mov from rsp
  if ((*opcode != 0x83 && *opcode != 0x81) || (opcode[1] != 0xc4 && opcode[1] != 0xec)) return {};
  const std::int64_t amount = instruction.signed_at(3, shape.immediate_size);
  return opcode[1] == 0xc4 ? amount : -amount;  // add, sub
}

/// Whether the instruction, which adds `change` to rsp, may store to the word at `rsp + offset`.
bool may_overwrite(const Instruction& instruction, std::int64_t change, std::int64_t offset) {
  const Shape& shape = instruction.shape;
  if ((shape.events & bit(stores)) == 0) return false;
  if (change < 0) return offset > -2 * word && offset < 0;
  const std::uint8_t* modrm = instruction.bytes + shape.modrm;
  const Access& access = shape.accesses[0];
  // A size with `bt` or `xsave` does not tell how far they reach.
  const bool is_move = (instruction.bytes[shape.prefixes] & 0xfe) == 0x88 ||
                       (instruction.bytes[shape.prefixes] & 0xfe) == 0xc6;
  if (!is_move || (modrm[0] & 7) != rsp || modrm[1] != 0x24 || instruction.extension_bits() != 0 ||
      access.segment != Segment::flat || instruction.has_prefix(address_size_prefix))
    return true;
  const unsigned mod = modrm[0] >> 6;
  const std::int64_t start =
      mod == 0 ? 0 : instruction.signed_at(shape.modrm + 2U, mod == 1 ? 1 : 4);
  return start < offset + word && offset < start + access.size;
}

bool is_leave(const Instruction& instruction) { return instruction.bytes[0] == 0xc9; }

/// An instruction that `leave` follows, and that leaves the frame pointer and memory alone.
bool keeps_frame(const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  return (shape.registers & set_with(rbp)) == 0 && (shape.events & bit(stores)) == 0;
}

/// Walks back from the return for as long as the return address stays where it is.
ReturnTest plan_return_test(const Trace& trace, const Instruction& ret) {
  const Instruction* const first = trace.instructions;
  const Address target = trace.successor(ret);
  ReturnTest test{};
  Register base = rsp;
  std::int64_t offset = 0;
  // Code that joins at a listed block has not been tested.
  for (const Instruction* at = &ret; at != first && !at->is_listed;) {
    const Instruction& instruction = *--at;
    if (base == rsp && is_leave(instruction)) {
      base = rbp;
      offset += word;
    } else if (base == rbp) {
      if (!keeps_frame(instruction)) break;
    } else if (const std::optional<std::int64_t> change = stack_change(instruction)) {
      if (is_call(instruction.shape.kind) && offset == 0 && instruction.next() == target)
        return {.kind = ReturnTest::not_needed};
      offset += *change;
      if (may_overwrite(instruction, *change, offset) ||
          !fits_32_bits(static_cast<Word>(2 * offset)))
        break;
    } else {
      break;
    }
    // A failed test goes to the block at that address, which must not be this one.
    if (test.kind != ReturnTest::early && frees_flags(instruction.shape) &&
        !instruction.is_listed) {
      test = {ReturnTest::early, base, static_cast<std::uint8_t>(at - first),
              static_cast<std::int32_t>(offset)};
    }
  }
  return test;
}

/// Makes rcx zero if the branch goes to `target`. Changes no flag.
void write_target_test(FragmentWriter& code, const Instruction& branch, Address target) {
  const std::uint8_t modrm = branch.bytes[branch.shape.modrm];
  Register holder = rcx;
  if (branch.shape.kind == InstructionKind::ret) {
    code.bytes(0x48, 0x8b, 0x0c, 0x24);  // mov rcx, [rsp]
  } else if (modrm >= 0xc0) {
    holder = static_cast<Register>((modrm & 7) | (branch.extension_bits() & 1) << 3);
  } else {
    write_target_load(code, rcx, branch);
  }
  if (fits_32_bits(-target)) return code.offset(rcx, holder, -target);
  if (holder != rcx && holder != rsp) {
    code.move(rcx, -target);
    return code.add(rcx, holder);
  }
  // No second register is free. So subtract the low half, and then bring the high half down.
  const auto low = static_cast<Word>(static_cast<std::int32_t>(-target));
  code.offset(rcx, holder, low);
  code.swap_bytes(rcx);
  Word high = __builtin_bswap64(target + low);
  constexpr Word most = Word{1} << 31;
  for (; high > most; high -= most) code.offset(rcx, rcx, -most);
  code.offset(rcx, rcx, -high);
}

}  // namespace

Guards::Guards(FragmentWriter& code, const Trace& trace, SideExits& exits)
    : code_{code}, trace_{trace}, exits_{exits} {
  for (std::uint8_t index = 0; trace.is_hot && index < trace.size; ++index) {
    const Instruction& instruction = trace.instructions[index];
    const bool returns = instruction.followed && instruction.shape.kind == InstructionKind::ret;
    return_tests[index] = returns ? plan_return_test(trace, instruction) : ReturnTest{};
    if (return_tests[index].kind == ReturnTest::early) early_returns[early_count_++] = index;
  }
}

void Guards::write_early_tests(const BlockWriter& block, const Instruction& place) {
  for (const std::uint8_t index : std::span{early_returns, early_count_}) {
    const ReturnTest& test = return_tests[index];
    if (trace_.instructions + test.place != &place) continue;
    const Address target = trace_.successor(trace_.instructions[index]);
    // A comparison has room for only 32 bits.
    const bool is_short = fits_32_bits(target);
    for (Word half = 0; half < (is_short ? 1 : 2); ++half) {
      code_.compare(test.base, static_cast<Word>(test.offset) + 4 * half, target >> 32 * half,
                    is_short);
      code_.mark(RecoveryStep::reads_early);
      exits_.write(block, &place, place.pc, 0x0f, 0x85);  // jne
      code_.mark();
    }
  }
}

void Guards::write_branch(const BlockWriter& block, const Instruction& branch) {
  const Address target = trace_.successor(branch);
  if (return_tests[&branch - trace_.instructions].kind == ReturnTest::at_return) {
    code_.spill(rcx);
    write_target_test(code_, branch, target);
    const Address matches = code_.skip(0xe3);  // jrcxz
    code_.load(rcx, spill_slot(rcx));
    exits_.write(block, &branch, branch.pc, 0xe9);
    code_.land(matches);
    code_.unspill(rcx);
  }
  if (branch.shape.kind == InstructionKind::ret) code_.offset(rsp, rsp, branch.popped_bytes());
  if (branch.shape.kind == InstructionKind::indirect_call) push_return_address(code_, branch);
  code_.arrive(target, branch.shape.events);
}

}  // namespace perftally::translator
