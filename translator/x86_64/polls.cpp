#include "translator/x86_64/polls.hpp"

#include <algorithm>

#include "translator/x86_64/increments.hpp"

namespace perftally::translator {
namespace {

/// The first pass that polls. A later one would need a longer instruction.
constexpr std::uint32_t usual_first_poll = 127;

/// Sets rcx to `then` if the low byte of the block's counter says that it is time to poll.
void write_pass_test(Assembler& code, BlockIndex block, std::uint32_t hot_passes, Word then) {
  code.bytes(0x65, 0x0f, 0xb6, 0x0c, 0x25);  // movzx ecx, byte gs:[counter]
  code.dword(counter_of(block));
  code.offset_32(rcx, rcx, then - std::min(hot_passes, usual_first_poll));
}

}  // namespace

void write_loop_poll(FragmentWriter& code, BlockIndex block, Address pc, std::uint32_t hot_passes) {
  code.spill(rcx);
  write_pass_test(code, block, hot_passes, 1);
  const Address goes_on = code.skip(0xe2);  // loop
  code.store(spill_slot(r11), r11);
  code.exit(Exit::loop_poll, pc, 0xe9);
  code.land(goes_on);
  code.unspill(rcx);
}

void write_polling_jump(FragmentWriter& code, BlockIndex block, Address pc,
                        std::uint32_t hot_passes) {
  if (hot_passes < usual_first_poll) {
    write_pass_test(code, block, hot_passes, 0);
  } else {
    // Polls when the second byte of 243 times the count is zero. Every 256th pass would always see
    // the same target of a branch that takes turns between two.
    code.load(rcx, counter_of(block), /*wide=*/false);
    code.bytes(0x8d, 0x4c, 0xc9, 0x7f);  // lea ecx, [9 * rcx + 127]: the first passes do not poll
    code.bytes(0x8d, 0x0c, 0xc9);        // lea ecx, [9 * rcx]
    code.bytes(0x8d, 0x0c, 0x49);        // lea ecx, [3 * rcx]
    code.bytes(0x0f, 0xb6, 0xcd);        // movzx ecx, ch
  }
  const Address polls = code.skip(0xe3);  // jrcxz
  code.cache().branch_table().write_jump(code);
  code.land(polls);
  code.store(THREAD_PC, r11);
  code.exit(Exit::branch_poll, pc, 0xe9);
}

}  // namespace perftally::translator
