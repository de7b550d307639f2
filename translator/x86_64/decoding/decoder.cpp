// Zydis takes some 300 ns for an instruction, and a compiler runs a million different ones. So most
// are found in the OpcodeTable. For the others, a trie over their leading bytes caches the Shapes.

#include "translator/x86_64/decoding/decoder.hpp"

#include "translator/support/memory.hpp"
#include "translator/x86_64/decoding/opcode_table.hpp"
#include "translator/x86_64/decoding/zydis.hpp"

namespace perftally::translator {

#ifdef PERFTALLY_OPCODE_TABLE
asm(".pushsection .rodata\n"
    ".balign 64\n"
    ".globl opcode_table; .hidden opcode_table\n"
    "opcode_table: .incbin \"" PERFTALLY_OPCODE_TABLE
    "\"\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const OpcodeTable opcode_table;
#else
constexpr OpcodeTable opcode_table{};  // A cross build cannot run the generator.
#endif

namespace {

/// A trie node. For each possible next byte: 0, a node's index, or `leaf` plus a shape's index.
struct Node {
  std::uint16_t next[256];
};
constexpr std::uint16_t leaf = 0x8000;

Arena<Node, 2048> nodes;
Arena<Shape, leaf> shapes;

/// The 4 extra bytes that follow a SIB with no base. Nothing else after ModRM affects the length.
std::uint8_t length_from_sib(const Instruction& instruction, const Shape& shape) {
  const std::uint8_t* modrm = instruction.bytes + shape.modrm;
  return shape.modrm != 0 && (modrm[0] & 0xc7) == 0x04 && (modrm[1] & 7) == 5 ? 4 : 0;
}

[[gnu::noinline]] bool recall(Instruction& instruction) {
  std::uint16_t at = 0;
  for (const std::uint8_t byte : instruction.bytes) {
    at = nodes[at].next[byte];
    if (at == 0) return false;
    if (at < leaf) continue;
    instruction.shape = shapes[at - leaf];
    instruction.shape.length += length_from_sib(instruction, instruction.shape);
    return instruction.shape.length <= Instruction::longest;
  }
  return false;
}

void remember(const Instruction& instruction, const ZydisDecodedInstruction& decoded) {
  Shape shape = instruction.shape;
  // 3DNow! has its opcode last. Moves to control registers have a ModRM but never a SIB byte.
  const bool ignores_mod = shape.modrm != 0 && (instruction.bytes[shape.modrm] & 0xc7) == 0x04 &&
                           (decoded.attributes & ZYDIS_ATTRIB_HAS_SIB) == 0;
  if (decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW || ignores_mod) return;
  // A displacement of 0 does not tell how EVEX would scale another.
  const bool hides_scale = decoded.raw.disp.size == 8 && decoded.raw.disp.value == 0;
  if (decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && hides_scale) return;
  if (nodes.room() < Instruction::longest || shapes.room() == 0) return;

  const unsigned last = shape.modrm != 0
                            ? shape.modrm
                            : shape.length - shape.immediate_size - decoded.raw.disp.size / 8U - 1;
  shape.length -= length_from_sib(instruction, shape);
  std::uint16_t at = 0;
  for (unsigned offset = 0; offset < last; ++offset) {
    std::uint16_t& next = nodes[at].next[instruction.bytes[offset]];
    if (next == 0) next = static_cast<std::uint16_t>(nodes.add({}));
    at = next;
  }
  nodes[at].next[instruction.bytes[last]] = static_cast<std::uint16_t>(leaf + shapes.add(shape));
}

/// New instructions start with an escape byte, so the CPU may know one that Zydis does not.
InstructionKind kind_of_undecodable(const Instruction& instruction) {
  for (const std::uint8_t byte : instruction.bytes) {
    const bool prefix = (byte & 0xf0) == 0x40 || (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 ||
                        byte == 0xf2 || byte == 0xf3;
    if (prefix) continue;
    const bool escape =
        byte == 0x0f || byte == 0x62 || byte == 0xc4 || byte == 0xc5 || byte == 0xd5;
    return escape ? InstructionKind::odd : InstructionKind::invalid;
  }
  return InstructionKind::invalid;
}

[[gnu::noinline]] void decode_afresh(Instruction& instruction, std::size_t available) {
  static Decoded decoded;
  const ZyanStatus status = run_zydis(instruction.bytes, available, decoded);
  if (ZYAN_SUCCESS(status)) {
    instruction.shape = classify(decoded);
    remember(instruction, decoded.instruction);
    return;
  }
  const bool cut_short = status == ZYDIS_STATUS_NO_MORE_DATA;
  instruction.shape = {
      .kind = cut_short ? InstructionKind::cut_short : kind_of_undecodable(instruction),
      .length = 1,
      .overwrites = no_register};
}

bool is_request(const Instruction& instruction) {
  constexpr Word request_nop = 0x796c7470'801f0f;  // PERFTALLY_REQUEST_NOP
  Word bytes = 0;
  __builtin_memcpy(&bytes, instruction.bytes, sizeof bytes);
  return bytes << 8 == request_nop << 8;
}

}  // namespace

bool start_decoder(int zydis) {
  // A failure must show while the command can still be refused, so its first program tries Zydis.
  const bool is_proven = process.launched() && process.ledger->last_serial != 0;
  if (!map_zydis(zydis) || (!is_proven && !link_zydis())) return false;
  nodes.allocate();
  shapes.allocate();
  nodes.truncate(0);  // The child of a fork may find that this was begun, and start again.
  nodes.add({});
  return true;
}

void decode(const Locked& /*lock*/, Instruction& instruction, std::size_t available) {
  const bool is_known = opcode_table.look_up(instruction) || recall(instruction);
  if (!is_known || instruction.shape.length > available) {
    decode_afresh(instruction, available);
  }
  const std::uint8_t* opcode = instruction.bytes + instruction.shape.prefixes;
  if (instruction.shape.kind == InstructionKind::trap && opcode[0] == 0xcd && opcode[1] == 0x80) {
    instruction.shape.kind = InstructionKind::legacy_call;
  }
  if (instruction.shape.kind == InstructionKind::read_counter &&
      !process.needs.intercepts_counter_reads)
    instruction.shape.kind = InstructionKind::plain;
  if (is_request(instruction) && instruction.shape.length == 7) {
    instruction.shape.kind = InstructionKind::request;
    instruction.shape.events = 0;
  }
}

}  // namespace perftally::translator
