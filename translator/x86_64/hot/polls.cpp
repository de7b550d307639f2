#include "translator/x86_64/hot/polls.hpp"

#include <algorithm>
#include <bit>

#include "translator/core/hot/promotion.hpp"
#include "translator/x86_64/increments.hpp"

namespace perftally::translator {

/// A jump back from far away is more likely the end of a path that the compiler thought rare.
bool may_close_loop(const Instruction& branch) {
  const InstructionKind kind = branch.shape.kind;
  if (kind != InstructionKind::conditional && kind != InstructionKind::jump) return false;
  return branch.pc - branch.target() < (kind == InstructionKind::jump ? 128 : 1024);
}

void write_loop_poll(FragmentWriter& code, BlockIndex block, Address pc, std::uint32_t hot_passes) {
  code.on_thread(0xf7, 0, counter_of(block), /*wide=*/false);  // test
  code.dword(std::bit_ceil(std::clamp(hot_passes, 2U, poll_period)) - 1);
  code.exit(Exit::loop_poll, pc, 0x0f, 0x84);  // jz
}

/// Polls if the second byte of 8 times the count, less the first pass that polls, is zero. Passes
/// in a row show all the targets of a branch that takes turns, which every nth pass may not.
void write_polling_jump(FragmentWriter& code, BlockIndex block, Address pc,
                        std::uint32_t hot_passes) {
  static_assert(8 * poll_period == 1 << 16 && 8 * polls_in_a_row == 1 << 8);
  code.load(rcx, counter_of(block), /*wide=*/false);
  code.bytes(0x8d, 0x0c, 0xcd);  // lea ecx, [8 * rcx + offset]
  code.dword(-Word{8} * std::min(hot_passes, poll_period - polls_in_a_row));
  code.bytes(0x0f, 0xb6, 0xcd);           // movzx ecx, ch
  const Address polls = code.skip(0xe3);  // jrcxz
  code.cache().branch_table().write_jump(code);
  code.land(polls);
  code.store(THREAD_PC, r11);
  code.exit(Exit::branch_poll, pc, 0xe9);
}

}  // namespace perftally::translator
