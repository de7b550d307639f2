// The check is a row of comparisons with the expected bytes. The flags may be live, so they wait in
// ax meanwhile. A check that passes takes no branch: much checked code runs too seldom for the CPU
// to remember its branches.

#include "translator/x86_64/code_check.hpp"

#include "translator/core/trace.hpp"
#include "translator/x86_64/increments.hpp"

namespace perftally::translator {
namespace {

constexpr std::uint8_t js = 0x78;
constexpr std::uint8_t jne = 0x75;

/// Compares the `width` bytes at `address` with `expected`. If `base` is not 0, r11 holds it.
void write_comparison(Assembler& code, Address address, Address base, const std::uint8_t* expected,
                      unsigned width) {
  if (width == 2) code.bytes(operand_size_prefix);
  const std::uint8_t cmp = width == 1 ? 0x80 : 0x81;
  if (base != 0) {
    code.bytes(0x41, cmp, 0x7b, address - base);  // [r11 + offset]
  } else {
    code.bytes(cmp, 0x3d);  // [rip + offset]
    code.dword(address - (code.here() + 4 + width));
  }
  code.copy(expected, width);
}

/// Ends with the zero flag set if the block may run. Each comparison that fails jumps to the next
/// one's branch, so that all but the last branch are short, and the block needs only one exit.
void write_comparisons(FragmentWriter& code, const Instruction* first, const Instruction* end,
                       bool takes_samples) {
  std::uint8_t bytes[Trace::most_block_bytes + sizeof first->bytes];
  const unsigned size = copy_bytes(first, end, bytes);
  const Address distance = first->pc - code.here();
  const bool is_near = fits_32_bits(distance - page_size) && fits_32_bits(distance + page_size);
  if (!is_near) {
    code.spill(r11);
    code.move(r11, first->pc);
  }
  Address failure = 0;
  if (takes_samples) {
    constexpr Word countdown = offsetof(Thread, freezing.checks_until_sample);
    code.on_thread(0xff, 1, countdown, /*wide=*/false);  // dec
    failure = code.skip(js);
  }
  // No byte beyond the block is read, since it may be data. The program may check alignment.
  for (unsigned offset = 0, width = 0; offset < size; offset += width) {
    width = 4;
    while ((first->pc + offset) % width != 0 || offset + width > size) width /= 2;
    write_comparison(code, first->pc + offset, is_near ? 0 : first->pc, bytes + offset, width);
    if (failure != 0) code.land(failure);
    if (offset + width != size) failure = code.skip(jne);
    if (offset % 32 >= 28) code.mark();  // A RecoveryStep spans at most 255 bytes.
  }
  if (!is_near) code.unspill(r11);
}

}  // namespace

void write_code_check(FragmentWriter& code, const Instruction* first, const Instruction* end,
                      CheckExtras extras) {
  code.spill(rax);
  code.copy_flags_to_ax();
  code.mark_flags_in_ax(true);
  write_comparisons(code, first, end, extras.takes_samples);
  code.exit(Exit::stale, first->pc, 0x0f, 0x85);  // jne
  if (extras.counts != 0) count_in_place(code, extras.counts);
  code.copy_flags_from_ax();
  code.mark_flags_in_ax(false);
  code.unspill(rax);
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
