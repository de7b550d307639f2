#include "translator/x86_64/segments.hpp"

#include <asm/prctl.h>

#include <optional>

#include "translator/linux/signals/signals.hpp"
#include "translator/x86_64/operands.hpp"

namespace perftally::translator {
namespace {

using Selector = std::uint16_t;

constexpr Address short_jump_length = 2;

bool is_pop(const Instruction& instruction) { return instruction.shape.modrm == 0; }
bool is_lgs(const Instruction& instruction) {
  return !is_pop(instruction) && instruction.bytes[instruction.shape.prefixes] == 0x0f;
}
bool is_16_bit(const Instruction& instruction) {
  return instruction.has_prefix(operand_size_prefix) && !instruction.has_rex_w();
}

/// The address of the instruction's ModRM operand.
Address operand_address(const Thread& thread, const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  if (shape.rip_relative) return instruction.operand_address();
  const unsigned extension = instruction.extension_bits();
  unsigned next = shape.modrm;
  const unsigned modrm = instruction.bytes[next++];
  unsigned base = modrm & 7;
  Address address = 0;
  if (base == rsp) {
    const unsigned sib = instruction.bytes[next++];
    const unsigned index = (sib >> 3 & 7) | (extension & 2) << 2;
    if (index != rsp) address = thread.context.registers[index] << (sib >> 6);
    base = sib & 7;
  }
  if (base != rbp || modrm >> 6 != 0)
    address += thread.context.registers[base | (extension & 1) << 3];
  if (next == shape.length) return address;
  return address + static_cast<Address>(instruction.signed_at(next, shape.length - next));
}

/// The selector that the instruction loads. Empty if reading it would fault, or for rare forms.
std::optional<Selector> selector_of(const Thread& thread, const Instruction& instruction) {
  const unsigned modrm = instruction.bytes[instruction.shape.modrm];
  if (!is_pop(instruction) && modrm >> 6 == 3) {
    const unsigned name = (modrm & 7) | (instruction.extension_bits() & 1U) << 3;
    return static_cast<Selector>(thread.context.registers[name]);
  }
  // Intel and AMD disagree about a 64-bit `lgs`.
  if (instruction.has_prefix(fs_prefix) || instruction.has_prefix(gs_prefix) ||
      instruction.has_prefix(address_size_prefix) ||
      (is_lgs(instruction) && instruction.has_rex_w())) {
    return std::nullopt;
  }
  Address address =
      is_pop(instruction) ? thread.context.stack_pointer() : operand_address(thread, instruction);
  if (is_lgs(instruction)) address += is_16_bit(instruction) ? 2 : 4;
  if (!readable(address, sizeof(Selector))) return std::nullopt;
  return *pointer<Selector>(address);
}

bool can_be_loaded(Selector selector) {
  constexpr unsigned present = 1 << 15;
  bool is_readable = false;
  unsigned rights = 0;
  asm("lar %k2, %1; verr %w2" : "=@ccz"(is_readable), "+r"(rights) : "r"(unsigned{selector}));
  return selector <= 3 || (is_readable && (rights & present) != 0);
}

}  // namespace

/// The decoded instruction is stored after the exit, for load_thread_register(). A jump skips it.
void write_gs_exit(FragmentWriter& code, const Instruction& instruction) {
  code.exit(Exit::loads_thread_register, instruction.pc, 0xe9);
  const Address over = code.skip(0xeb);
  for (std::size_t offset = 0; offset < sizeof instruction; ++offset)
    code.bytes(pointer<std::uint8_t>(address_of(&instruction))[offset]);
  code.land(over);
  code.mark();
}

void write_rest_of_gs_load(FragmentWriter& code, Instruction instruction) {
  Shape& shape = instruction.shape;
  if (is_pop(instruction)) code.offset(rsp, rsp, is_16_bit(instruction) ? 2 : 8);
  if (is_lgs(instruction)) {
    // Makes it a `mov` of the same length.
    __builtin_memmove(instruction.bytes + 1, instruction.bytes, shape.prefixes++);
    instruction.bytes[0] = ds_prefix;
    instruction.bytes[shape.prefixes] = 0x8b;
    if (shape.rip_relative) return write_relocated(code, instruction);
    code.copy(instruction.bytes, shape.length);
  }
  code.complete(instruction);
}

void set_thread_register(Thread& thread) {
  if (process.has_fsgsbase) {
    asm volatile("wrgsbase %0" : : "r"(&thread) : "memory");
  } else {
    sys(SYS_arch_prctl, ARCH_SET_GS, &thread);
  }
}

Thread* read_thread_register(bool is_translated) {
  Thread* base = nullptr;
  if (is_translated) {
    asm volatile("mov %%gs:%c1, %0" : "=r"(base) : "i"(THREAD_SELF));
  } else if (process.has_fsgsbase) {
    // A seccomp filter that forbids arch_prctl may be the very reason that the thread is native.
    asm volatile("rdgsbase %0" : "=r"(base));
  } else {
    sys(SYS_arch_prctl, ARCH_GET_GS, &base);
  }
  return base;
}

void save_thread_register(Thread& thread) {
  thread.cpu.program_gs = address_of(read_thread_register(/*is_translated=*/false));
}

Address segment_base(const Thread& thread, Segment segment) {
  if (segment != Segment::fs) return segment == Segment::gs ? thread.cpu.program_gs : 0;
  Address base = 0;
  if (process.has_fsgsbase) asm volatile("rdfsbase %0" : "=r"(base));
  if (base == 0) sys(SYS_arch_prctl, ARCH_GET_FS, &base);
  return base;
}

bool load_thread_register(Thread& thread, Address after_exit) {
  Instruction instruction{};
  __builtin_memcpy(&instruction, pointer<void>(after_exit + short_jump_length), sizeof instruction);
  // Code that has changed will fail its block's check, which comes next.
  if (!readable(instruction.pc, instruction.shape.length)) return true;
  for (unsigned offset = 0; offset < instruction.shape.length; ++offset) {
    if (instruction.bytes[offset] != pointer<std::uint8_t>(instruction.pc)[offset]) return true;
  }

  const std::optional<Selector> selector = selector_of(thread, instruction);
  if (selector == 0) {
    set_program_gs(thread, 0);
    return true;
  }
  if (!selector || !process.has_fsgsbase || !can_be_loaded(*selector)) return false;
  hold_signals(thread);
  asm volatile("wrgsbase %0; mov %k1, %%gs; rdgsbase %0; wrgsbase %2"
               : "+&r"(thread.cpu.program_gs)
               : "r"(unsigned{*selector}), "r"(&thread));
  return true;
}

void set_program_gs(Thread& thread, Address base) {
  thread.cpu.program_gs = base;
  sys(SYS_arch_prctl, ARCH_SET_GS, &thread);
}

}  // namespace perftally::translator
