// The rules for which events an instruction counts as, and for the rest of its Shape.

#include <initializer_list>
#include <utility>

#include "translator/x86_64/decoding/zydis.hpp"

namespace perftally::translator {
namespace {

Register general_register(ZydisRegister name) {
  const auto within = [name](ZydisRegister first, ZydisRegister last, int number) {
    return name >= first && name <= last ? number + (name - first) : no_register;
  };
  for (const int number : {within(ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_R15, rax),
                           within(ZYDIS_REGISTER_EAX, ZYDIS_REGISTER_R15D, rax),
                           within(ZYDIS_REGISTER_AX, ZYDIS_REGISTER_R15W, rax),
                           within(ZYDIS_REGISTER_AL, ZYDIS_REGISTER_BL, rax),
                           within(ZYDIS_REGISTER_AH, ZYDIS_REGISTER_BH, rax),
                           within(ZYDIS_REGISTER_SPL, ZYDIS_REGISTER_R15B, rsp)}) {
    if (number != no_register) return static_cast<Register>(number);
  }
  return no_register;
}

bool has(const ZydisDecodedInstruction& instruction, ZydisInstructionAttributes attribute) {
  return (instruction.attributes & attribute) != 0;
}

bool has_operand_size_prefix(const ZydisDecodedInstruction& instruction) {
  for (unsigned index = 0; index < instruction.raw.prefix_count; ++index) {
    if (instruction.raw.prefixes[index].value == 0x66) return instruction.raw.rex.W == 0;
  }
  return false;
}

InstructionKind kind_of_branch(const ZydisDecodedInstruction& instruction) {
  // Intel ignores a 16-bit operand size here, and AMD does not.
  if (instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
      has_operand_size_prefix(instruction)) {
    return InstructionKind::odd;
  }
  const bool indirect = has(instruction, ZYDIS_ATTRIB_HAS_MODRM);
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
      return indirect ? InstructionKind::indirect_jump : InstructionKind::jump;
    case ZYDIS_MNEMONIC_CALL:
      return indirect ? InstructionKind::indirect_call : InstructionKind::call;
    case ZYDIS_MNEMONIC_RET:
      return InstructionKind::ret;
    default:
      return instruction.opcode >= 0xe0 ? InstructionKind::loop : InstructionKind::conditional;
  }
}

InstructionKind kind_of(const ZydisDecodedInstruction& instruction) {
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_SYSCALL:
      return InstructionKind::system_call;
    case ZYDIS_MNEMONIC_RDPMC:
      return InstructionKind::read_counter;
    case ZYDIS_MNEMONIC_XBEGIN:
      return instruction.raw.imm[0].size == 32 ? InstructionKind::transaction
                                               : InstructionKind::odd;
    case ZYDIS_MNEMONIC_RDGSBASE:
      return InstructionKind::read_gs;
    case ZYDIS_MNEMONIC_WRGSBASE:
      return InstructionKind::write_gs;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_SYSENTER:
      return InstructionKind::odd;
    case ZYDIS_MNEMONIC_INT3:
      return InstructionKind::breakpoint;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT:
      return InstructionKind::trap;
    default:
      // Knights Corner's branches, which have VEX, fault on every other CPU.
      return instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
                     instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY
                 ? kind_of_branch(instruction)
                 : InstructionKind::plain;
  }
}

bool accesses_memory(const ZydisDecodedInstruction& instruction,
                     const ZydisDecodedOperand& operand) {
  const ZydisInstructionCategory category = instruction.meta.category;
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
         (operand.mem.type == ZYDIS_MEMOP_TYPE_MEM || operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB) &&
         category != ZYDIS_CATEGORY_NOP && category != ZYDIS_CATEGORY_WIDENOP &&
         category != ZYDIS_CATEGORY_PREFETCH && category != ZYDIS_CATEGORY_PREFETCHWT1;
}

bool only_moves_a_line(ZydisMnemonic mnemonic) {
  return mnemonic == ZYDIS_MNEMONIC_CLFLUSH || mnemonic == ZYDIS_MNEMONIC_CLFLUSHOPT ||
         mnemonic == ZYDIS_MNEMONIC_CLWB || mnemonic == ZYDIS_MNEMONIC_CLDEMOTE;
}

Events events_of(const Decoded& decoded, InstructionKind kind) {
  if (kind == InstructionKind::system_call) return 0;
  const ZydisDecodedInstruction& instruction = decoded.instruction;
  Events events = bit(instructions);
  if (kind >= InstructionKind::conditional && kind <= InstructionKind::ret) events |= bit(branches);
  if (kind == InstructionKind::conditional || kind == InstructionKind::loop)
    events |= bit(conditional_branches);
  if (has(instruction, ZYDIS_ATTRIB_HAS_LOCK)) events |= bit(atomics);
  for (unsigned index = 0; index < instruction.operand_count; ++index) {
    const ZydisDecodedOperand& operand = decoded.operands[index];
    if (!accesses_memory(instruction, operand) || only_moves_a_line(instruction.mnemonic)) continue;
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0) events |= bit(loads);
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) events |= bit(stores);
    if (instruction.mnemonic == ZYDIS_MNEMONIC_XCHG) events |= bit(atomics);
  }
  return events;
}

/// Lists the instructions that overwrite all status flags. Zydis's data will not do, because a flag
/// that the manual calls undefined is often left unchanged.
void note_flags(ZydisMnemonic mnemonic, Shape& shape) {
  switch (mnemonic) {
    case ZYDIS_MNEMONIC_COMISD:
    case ZYDIS_MNEMONIC_COMISS:
    case ZYDIS_MNEMONIC_UCOMISD:
    case ZYDIS_MNEMONIC_UCOMISS:
    case ZYDIS_MNEMONIC_VCOMISD:
    case ZYDIS_MNEMONIC_VCOMISS:
    case ZYDIS_MNEMONIC_VUCOMISD:
    case ZYDIS_MNEMONIC_VUCOMISS:
      shape.may_fault = true;
      [[fallthrough]];
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_NEG:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_XOR:
      shape.overwrites_flags = true;
      break;
    default:
      break;
  }
}

Register overwritten_register(const Decoded& decoded) {
  const ZydisDecodedInstruction& instruction = decoded.instruction;
  const ZydisMnemonic mnemonic = instruction.mnemonic;
  const ZydisDecodedOperand& to = decoded.operands[0];
  const ZydisDecodedOperand& from = decoded.operands[1];
  const bool moves = mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_LEA ||
                     mnemonic == ZYDIS_MNEMONIC_MOVZX || mnemonic == ZYDIS_MNEMONIC_MOVSXD ||
                     mnemonic == ZYDIS_MNEMONIC_POP;
  // A Shape is shared by instructions that differ in their SIB byte.
  if (!moves || to.type != ZYDIS_OPERAND_TYPE_REGISTER || to.size < 32 ||
      has(instruction, ZYDIS_ATTRIB_HAS_SIB | ZYDIS_ATTRIB_IS_PRIVILEGED)) {
    return no_register;
  }
  const Register written = general_register(to.reg.value);
  const Register read = from.type == ZYDIS_OPERAND_TYPE_REGISTER ? general_register(from.reg.value)
                        : from.type == ZYDIS_OPERAND_TYPE_MEMORY ? general_register(from.mem.base)
                                                                 : no_register;
  return written == read || written == rsp ? no_register : written;
}

void note_operand(const ZydisDecodedInstruction& instruction, const ZydisDecodedOperand& operand,
                  Shape& shape) {
  const auto use = [&shape](ZydisRegister name) {
    shape.registers |= static_cast<std::uint16_t>(1U << general_register(name));
  };
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    use(operand.reg.value);
    const bool written = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
    const bool is_flags =
        operand.reg.value >= ZYDIS_REGISTER_FLAGS && operand.reg.value <= ZYDIS_REGISTER_RFLAGS;
    if (is_flags && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0)
      shape.reads_flags = true;
    if (operand.reg.value == ZYDIS_REGISTER_GS && written) shape.loads_gs = true;
  }
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) return;
  const bool by_modrm = operand.encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM;
  if (!by_modrm) use(operand.mem.base);
  if (operand.mem.base == ZYDIS_REGISTER_RIP) shape.rip_relative = true;
  if (operand.mem.base == ZYDIS_REGISTER_EIP) shape.kind = InstructionKind::odd;
  if (operand.mem.segment == ZYDIS_REGISTER_GS && accesses_memory(instruction, operand)) {
    shape.uses_gs = true;
    // `lea` cannot work these addresses out.
    if (!by_modrm || operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB) shape.kind = InstructionKind::odd;
  }
  if (by_modrm && instruction.raw.disp.size == 8 && instruction.raw.disp.value != 0) {
    const auto scale = static_cast<Word>(operand.mem.disp.value / instruction.raw.disp.value);
    shape.displacement_shift = static_cast<std::uint8_t>(__builtin_ctzll(scale));
  }
}

Access access_of(const ZydisDecodedOperand& operand) {
  const Register base = general_register(operand.mem.base);
  Segment segment = Segment::flat;
  if (operand.mem.segment == ZYDIS_REGISTER_FS) segment = Segment::fs;
  if (operand.mem.segment == ZYDIS_REGISTER_GS) segment = Segment::gs;
  return {.size = static_cast<std::uint16_t>(operand.size >= 8 ? operand.size / 8 : 1),
          .base = operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB             ? Access::by_vector
                  : operand.encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM ? Access::by_modrm
                  : base == no_register                                 ? Access::absolute
                                                                        : std::uint8_t{base},
          .segment = segment,
          .only_stores = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) == 0};
}

/// Records the memory operands. A load is listed before a store.
void note_accesses(const Decoded& decoded, Shape& shape) {
  const ZydisDecodedInstruction& instruction = decoded.instruction;
  if ((shape.events & (bit(loads) | bit(stores))) == 0) return;
  Access* const accesses = shape.accesses;
  for (unsigned index = 0, found = 0; index < instruction.operand_count && found < 2; ++index) {
    const ZydisDecodedOperand& operand = decoded.operands[index];
    if (accesses_memory(instruction, operand)) accesses[found++] = access_of(operand);
  }
  if (accesses[0].only_stores && accesses[1].size != 0) std::swap(accesses[0], accesses[1]);
  shape.repeats =
      has(instruction, ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}

Extension extension_of(const ZydisDecodedInstruction& instruction) {
  if (has(instruction, ZYDIS_ATTRIB_HAS_REX)) return Extension::rex;
  const bool three_byte_vex =
      has(instruction, ZYDIS_ATTRIB_HAS_VEX) && instruction.raw.vex.size == 3;
  return three_byte_vex || has(instruction, ZYDIS_ATTRIB_HAS_EVEX | ZYDIS_ATTRIB_HAS_XOP)
             ? Extension::vex
             : Extension::none;
}

}  // namespace

Shape classify(const Decoded& decoded) {
  const ZydisDecodedInstruction& instruction = decoded.instruction;
  const auto& raw = instruction.raw;
  Shape shape{
      .kind = kind_of(instruction),
      .length = instruction.length,
      .prefixes = raw.prefix_count,
      .modrm = has(instruction, ZYDIS_ATTRIB_HAS_MODRM) ? raw.modrm.offset : std::uint8_t{0},
      .immediate_size = static_cast<std::uint8_t>((raw.imm[0].size + raw.imm[1].size) / 8),
      .overwrites = overwritten_register(decoded),
      .extension = extension_of(instruction)};
  if (instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW) shape.immediate_size = 1;
  shape.events = events_of(decoded, shape.kind);
  shape.may_fault = (shape.events & (bit(loads) | bit(stores))) != 0;
  shape.loads_flags =
      instruction.mnemonic == ZYDIS_MNEMONIC_POPF || instruction.mnemonic == ZYDIS_MNEMONIC_POPFQ;
  note_flags(instruction.mnemonic, shape);
  note_accesses(decoded, shape);
  for (unsigned index = 0; index < instruction.operand_count; ++index) {
    note_operand(instruction, decoded.operands[index], shape);
  }
  shape.loads_gs = shape.loads_gs && shape.kind == InstructionKind::plain &&
                   instruction.mnemonic != ZYDIS_MNEMONIC_SWAPGS;
  return shape;
}

}  // namespace perftally::translator
