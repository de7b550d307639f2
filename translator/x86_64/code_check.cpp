// A comparison would change the flags, which may be live. So the check subtracts the expected value
// from each 32 bits of code with `lea`, and adds the differences up in 64 bits. They are unsigned
// and cannot overflow the sum, which is therefore zero only if every byte is the same.

#include "translator/x86_64/code_check.hpp"

#include <utility>

#include "translator/core/trace.hpp"

namespace perftally::translator {
namespace {

/// Writes code that leaves 0 in `to` if the `width` bytes at [r11 + offset] are as in `bytes`.
void write_difference(Assembler& code, Register to, const std::uint8_t* bytes, unsigned offset,
                      unsigned width) {
  Word expected = 0;
  for (unsigned index = width; index-- > 0;) expected = expected << 8 | bytes[offset + index];
  code.load_unsigned(to, r11, offset, width);
  code.offset_32(to, to, -expected);
}

}  // namespace

void write_code_check(FragmentWriter& code, const Instruction* first, const Instruction* end) {
  std::uint8_t bytes[Trace::most_block_bytes + sizeof first->bytes];
  const unsigned size = copy_bytes(first, end, bytes);

  code.move(r11, first->pc);
  bool uses_rax = false;
  // No byte beyond the block is read, since it may be data. The program may check alignment.
  for (unsigned offset = 0, width = 0; offset < size; offset += width) {
    width = 4;
    while ((first->pc + offset) % width != 0 || offset + width > size) width /= 2;
    const Register difference = offset == 0 ? rcx : offset + width == size ? r11 : rax;
    if (difference == rax && !std::exchange(uses_rax, true)) code.spill(rax);
    write_difference(code, difference, bytes, offset, width);
    if (difference != rcx) code.add(rcx, difference);
    if (offset % 32 >= 28) code.mark();  // A RecoveryStep spans at most 255 bytes.
  }
  if (uses_rax) code.unspill(rax);
  code.exit_unless_rcx_is_zero(Exit::stale, first->pc);
}

void write_check_sample(FragmentWriter& code, Address pc) {
  constexpr Word countdown = offsetof(Thread, freezing.checks_until_sample);
  code.load(rcx, countdown, /*wide=*/false);
  code.offset_32(rcx, rcx, -Word{1});
  code.on_thread(0x89, rcx, countdown, /*wide=*/false);
  code.bytes(0xe3, 2);  // jrcxz over the next jump
  const Address goes_on = code.skip(0xeb);
  code.exit(Exit::stale, pc, 0xe9);
  code.land(goes_on);
  code.mark();
}

void write_faults_over(Address code, std::span<const RecoveryStep> steps) {
  // One byte replaces the start of each step, so another thread never runs half an instruction.
  constexpr std::uint8_t hlt = 0xf4;
  for (std::size_t index = 0; index < steps.size(); index += steps[index].has_operand() ? 3 : 1) {
    if (steps[index].size != 0) *pointer<volatile std::uint8_t>(code) = hlt;
    code += steps[index].size;
  }
}

}  // namespace perftally::translator
