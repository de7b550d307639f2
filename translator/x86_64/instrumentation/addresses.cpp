#include "translator/x86_64/instrumentation/addresses.hpp"

#include "translator/x86_64/operands.hpp"

namespace perftally::translator {
namespace {

constexpr std::uint8_t evex_escape = 0x62;

bool is_evex(const Instruction& instruction) {
  return instruction.bytes[instruction.shape.prefixes] == evex_escape;
}

void write_base_of_vector(Assembler& code, Register to, Instruction instruction) {
  std::uint8_t& sib = instruction.bytes[instruction.shape.modrm + 1];
  sib = static_cast<std::uint8_t>((sib & 7) | rsp << 3);  // No index.
  instruction.bytes[instruction.extension_offset()] |= 0x40;
  write_operand_address(code, to, instruction);
}

Address absolute_address(const Instruction& instruction) {
  const unsigned size = instruction.has_prefix(address_size_prefix) ? 4 : 8;
  Address address = 0;
  __builtin_memcpy(&address, instruction.bytes + instruction.shape.length - size, size);
  return address;
}

/// A memory operand that has no index, and is not relative to rip.
struct SimpleOperand {
  Register base;  ///< May be no_register.
  std::int64_t displacement;
};

std::optional<SimpleOperand> simple_operand(const Instruction& instruction, const Access& access) {
  const Shape& shape = instruction.shape;
  if (access.base != Access::by_modrm || shape.rip_relative ||
      instruction.has_prefix(address_size_prefix))
    return {};
  const std::uint8_t* modrm = instruction.bytes + shape.modrm;
  const unsigned extension = instruction.extension_bits();
  const bool has_sib = (modrm[0] & 7) == rsp;
  if (has_sib && ((modrm[1] >> 3 & 7) != rsp || (extension & 2) != 0)) return {};
  const unsigned mod = modrm[0] >> 6;
  const unsigned base = modrm[has_sib ? 1 : 0] & 7U;
  const unsigned start = shape.modrm + (has_sib ? 2U : 1U);
  if (mod == 0 && base == rbp) return SimpleOperand{no_register, instruction.signed_at(start, 4)};
  return SimpleOperand{
      static_cast<Register>(base | (extension & 1) << 3),
      mod == 0 ? 0 : instruction.signed_at(start, mod == 1 ? 1 : 4) << shape.displacement_shift};
}

}  // namespace

RegisterSet address_registers(const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  RegisterSet used = 0;
  for (const Access& access : shape.accesses) {
    if (access.size != 0 && access.base < no_register) used |= 1U << access.base;
  }
  const std::uint8_t* modrm = instruction.bytes + shape.modrm;
  if (shape.modrm == 0 || modrm[0] >= 0xc0 || shape.rip_relative) return used;
  const unsigned extension = instruction.extension_bits();
  if ((modrm[0] & 7) != rsp) return used | 1U << ((modrm[0] & 7U) | (extension & 1) << 3);
  // Some of these encodings mean "no register", or a vector. An extra register is harmless.
  return used | 1U << ((modrm[1] & 7U) | (extension & 1) << 3) |
         1U << ((modrm[1] >> 3 & 7U) | (extension & 2) << 2);
}

Register register_holding(const Instruction& instruction, const Access& access) {
  if (instruction.has_prefix(address_size_prefix)) return no_register;
  if (access.base < no_register)
    return access.base == rsp && access.only_stores ? no_register : Register{access.base};
  const std::optional<SimpleOperand> operand = simple_operand(instruction, access);
  const bool is_whole =
      operand && operand->displacement == 0 && !adds_fs_itself(instruction, access);
  return is_whole ? operand->base : no_register;
}

std::optional<Address> constant_address(const Instruction& instruction, const Access& access) {
  if (access.base == Access::absolute) return absolute_address(instruction);
  if (access.base != Access::by_modrm || !instruction.shape.rip_relative) return {};
  return instruction.operand_address();
}

bool adds_fs_itself(const Instruction& instruction, const Access& access) {
  if (access.segment != Segment::fs || !process.has_fsgsbase) return false;
  const std::optional<SimpleOperand> operand = simple_operand(instruction, access);
  return operand && operand->base != r11 && operand->base != rsp;
}

void write_access_address(Assembler& code, const Instruction& instruction, const Access& access) {
  constexpr Register to = r11;
  if (adds_fs_itself(instruction, access)) {
    const SimpleOperand operand = simple_operand(instruction, access).value_or(SimpleOperand{});
    code.bytes(0xf3, 0x49, 0x0f, 0xae, 0xc3);  // rdfsbase r11
    if (operand.base != no_register) code.add(to, operand.base);
    if (operand.displacement != 0) code.offset(to, to, static_cast<Word>(operand.displacement));
    return;
  }
  if (access.base == Access::by_modrm) return write_operand_address(code, to, instruction);
  if (access.base == Access::by_vector) return write_base_of_vector(code, to, instruction);
  const auto base = static_cast<Register>(access.base);
  if (base != rsp && base != rbp && instruction.has_prefix(address_size_prefix))
    code.bytes(address_size_prefix);
  const bool pushes = base == rsp && access.only_stores;
  code.offset(to, base, pushes ? -Word{access.size} : 0);
}

VectorIndex vector_index(const Instruction& instruction) {
  const std::uint8_t* payload = instruction.bytes + instruction.shape.prefixes + 1;
  const std::uint8_t* modrm = instruction.bytes + instruction.shape.modrm;
  const bool evex = is_evex(instruction);
  const unsigned high = evex && (payload[2] & 8) == 0 ? 16 : 0;
  const unsigned length_bits = evex ? payload[2] >> 5 & 3U : payload[1] >> 2 & 1U;
  const bool wide = (modrm[-1] & 1) != 0;
  const bool wide_elements = (payload[1] & 0x80) != 0;
  return {.name = (modrm[1] >> 3 & 7U) | (instruction.extension_bits() & 2U) << 2 | high,
          .length_bits = length_bits,
          .scale_bits = unsigned{modrm[1]} >> 6,
          .wide = wide,
          .lanes = static_cast<std::uint8_t>((wide || wide_elements ? 2 : 4) << length_bits)};
}

/// Uses the instruction's own encoding and vector length, which the CPU must therefore support.
void write_index_store(Assembler& code, const Instruction& instruction, Word offset) {
  const VectorIndex index = vector_index(instruction);
  const unsigned extensions = (~index.name & 8) << 4;
  code.bytes(0x65, address_size_prefix);
  if (is_evex(instruction)) {  // vmovdqu32
    code.bytes(evex_escape, extensions | (~index.name & 16) | 1, 0x7e, index.length_bits << 5 | 8);
  } else {  // vmovdqu
    code.bytes(0xc4, extensions | 1, 0x7a | index.length_bits << 2);
  }
  // EVEX would scale a short displacement, so this is the long form of LogPlace::access().
  code.bytes(0x7f, 0x84 | (index.name & 7) << 3, 0x12);
  code.dword(offset);
}

}  // namespace perftally::translator
