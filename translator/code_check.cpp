// crc32 takes in 8 bytes with one instruction and changes no flag. It catches every change that
// spans up to 32 bits, and misses one in 2^32 of the others.

#include "translator/code_check.hpp"

#include "translator/trace.hpp"

namespace perftally::translator {
namespace {

/// Writes `crc32 rcx, [r11 + offset]`, and does the same to `sum`.
void add_to_sum(Assembler& code, const std::uint8_t* bytes, unsigned offset, unsigned width,
                Word& sum) {
  if (width == 2) code.bytes(0x66);
  code.bytes(0xf2, width == 8 ? 0x49 : 0x41, 0x0f, 0x38, width == 1 ? 0xf0 : 0xf1, 0x4b, offset);
  for (unsigned index = 0; index < width; ++index) {
    asm("crc32b %1, %k0" : "+r"(sum) : "qm"(bytes[offset + index]));
  }
}

}  // namespace

void write_code_check(FragmentWriter& code, const Instruction* first, const Instruction* end) {
  std::uint8_t bytes[Trace::most_block_bytes + sizeof first->bytes];
  unsigned size = 0;
  for (const Instruction* instruction = first; instruction != end; ++instruction) {
    __builtin_memcpy(bytes + size, instruction->bytes, sizeof instruction->bytes);
    size += instruction->shape.length;
  }

  code.move(r11, first->pc);
  code.bytes(0xb9);  // mov ecx, 0
  code.dword(0);
  Word sum = 0;
  // No byte beyond the block is read, since it may be data. The program may check alignment.
  for (unsigned offset = 0; offset < size;) {
    unsigned width = 8;
    while ((first->pc + offset) % width != 0 || offset + width > size) width /= 2;
    add_to_sum(code, bytes, offset, width, sum);
    offset += width;
  }
  code.bytes(0x8d, 0x89);  // lea ecx, [rcx - sum]
  code.dword(-sum);
  const Address unchanged = code.skip(0xe3);  // jrcxz
  code.exit(Exit::stale, first->pc, 0xe9);
  code.land(unchanged);
}

}  // namespace perftally::translator
