// The x86 instructions that announce an rseq section, and those that protect its translation.

#include "translator/x86_64/linux/rseq_code.hpp"
#include "translator/x86_64/decoding/decoder.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

/// Whether a 64-bit `mov` to memory ends at `end`.
bool follows_store(const Locked& lock, Address end) {
  for (Address length = 3; length <= Instruction::longest && readable(end - length, 1); ++length) {
    Instruction before{.pc = end - length};
    __builtin_memcpy(before.bytes, pointer<void>(before.pc), length);
    if ((before.bytes[0] & 0xf8) != 0x48 || (before.bytes[1] != 0x89 && before.bytes[1] != 0xc7))
      continue;
    decode(lock, before, length);
    const Shape& shape = before.shape;
    if (shape.kind == InstructionKind::plain && shape.length == length &&
        (shape.events & bit(stores)) != 0)
      return true;
  }
  return false;
}

}  // namespace

// Either `lea reg, [rip + offset]` or `mov operand, constant`.
Address address_loaded_by(const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  const std::uint8_t opcode = instruction.bytes[shape.prefixes];
  if (opcode == 0x8d) return shape.rip_relative ? instruction.operand_address() : 0;
  if ((opcode != 0xc7 && (opcode & 0xf8) != 0xb8) || shape.immediate_size < 4) return 0;
  Address value = 0;
  __builtin_memcpy(&value, instruction.bytes + shape.length - shape.immediate_size, 4);
  if (shape.immediate_size == 8) __builtin_memcpy(&value, instruction.bytes + shape.length - 8, 8);
  // Only non-PIE code uses a constant as an address, and its data lies soon after the code.
  return value > instruction.pc && value - instruction.pc < (Word{1} << 30) ? value : 0;
}

// A table row such as `{0, function, 8, "name"}` looks like a descriptor too. A real section has
// glibc's signature before its handler, or else starts right after the store that announces it.
bool describes_section(const Locked& lock, const RseqDescriptor& found) {
  constexpr std::uint32_t usual_signature = 0x53053053;
  std::uint32_t signature = 0;
  __builtin_memcpy(&signature, pointer<void>(found.abort - 4), 4);
  return signature == usual_signature ||
         (readable(found.start - 1, 1) && follows_store(lock, found.start));
}

RseqPrologue::RseqPrologue(FragmentWriter& code, const RseqDescriptor& section) {
  code.exit(Exit::rseq_section, section.start, 0xe9);
  header_ = code.here();
  auto& header = *pointer<RseqHeader>(header_);
  for (unsigned size = 0; size < sizeof header; ++size) code.bytes(0);
  header.abort = section.abort;
  __builtin_memcpy(&header.signature, pointer<void>(section.abort - 4), 4);
  code.store_dword(THREAD_EXIT, EXIT_RSEQ_ABORT);
  code.jump_anywhere(address_of(enter));
  while (code.here() != header_ + sizeof header + RseqHeader::abort_stub_size) code.bytes(0xcc);

  // Set the descriptor inside its own range: the kernel clears it on finding the thread outside.
  code.spill(rcx, r11);
  code.load(rcx, offsetof(Thread, rseq.area));
  code.load(r11, THREAD_SELF);
  code.offset(r11, r11, offsetof(Thread, rseq.descriptor));
  code.bytes(0x4c, 0x89, 0x59, offsetof(RseqArea, descriptor));  // mov [rcx + offset], r11
  code.unspill(rcx, r11);
}

void RseqPrologue::close(Address end) const {
  pointer<RseqHeader>(header_)->length =
      static_cast<std::uint32_t>(end - header_ - sizeof(RseqHeader) - RseqHeader::abort_stub_size);
}

}  // namespace perftally::translator
