// Decodes the common instructions without Zydis: those with an opcode of one or two bytes, and at
// most one prefix before REX. The build asks Zydis about each of them, and generator/ writes the
// answers into this table.
#pragma once

#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// Where the parts of an instruction lie, if it is of the sort that the table holds.
struct Encoding {
  /// The legacy prefixes that the table knows. Index 0 stands for none.
  static constexpr std::uint8_t known_prefixes[] = {0, operand_size_prefix, 0xf2, 0xf3, fs_prefix};
  static constexpr unsigned opcode_keys = std::size(known_prefixes) << 10;
  static constexpr unsigned modrm_keys = 16;

  /// Has no branches, which the CPU could not predict.
  explicit Encoding(const std::uint8_t* bytes) {
    unsigned prefix = 0;
    for (unsigned index = 1; index < std::size(known_prefixes); ++index)
      prefix += index * unsigned{bytes[0] == known_prefixes[index]};
    prefixes = prefix != 0 ? 1 : 0;
    const unsigned has_rex = (bytes[prefixes] & 0xf0) == 0x40 ? 1 : 0;
    rex = bytes[prefixes] * has_rex;
    prefixes += has_rex;
    const unsigned has_escape = bytes[prefixes] == 0x0f ? 1 : 0;
    modrm_offset = prefixes + has_escape + 1;
    opcode = bytes[modrm_offset - 1];
    modrm = bytes[modrm_offset];
    sib = bytes[modrm_offset + 1];
    opcode_key = prefix << 10 | (rex & 8) << 6 | has_escape << 8 | opcode;
  }

  /// The parts of ModRM that can choose between instructions: the reg field, and whether mod is 3.
  [[nodiscard]] unsigned modrm_key() const { return (modrm >= 0xc0 ? 8 : 0) | (modrm >> 3 & 7); }

  unsigned prefixes;  ///< How many there are, including REX.
  unsigned rex;       ///< 0 if there is none.
  unsigned opcode;
  unsigned modrm_offset;
  unsigned modrm;  ///< This and `sib` are the bytes after the opcode, whatever they mean.
  unsigned sib;
  unsigned opcode_key;
};

/// The Shape of instructions that differ only in their registers and their form of address.
struct ShapeTemplate {
  /// What a field of the encoding names. Without REX, the byte registers 4 to 7 are ah to bh.
  enum class Role : std::uint8_t { other, general_register, byte_register };
  /// `rm` is in ModRM, or else in the opcode's low bits.
  enum class Field : std::uint8_t { none, reg, rm };

  /// Its length has no prefixes, SIB or displacement, and its registers are the implicit ones.
  Shape base;
  Role reg;
  Role rm;
  Field overwritten;

  /// Sets `shape` to that of one instruction.
  void apply(const Encoding& encoding, Shape& shape) const {
    const bool has_modrm = base.modrm != 0;
    const unsigned mod = has_modrm ? encoding.modrm >> 6 : 3;
    const unsigned low = (has_modrm ? encoding.modrm : encoding.opcode) & 7;
    const bool has_sib = (mod != 3) & (low == 4);
    const bool has_no_base = (mod == 0) & (((has_sib ? encoding.sib : low) & 7) == 5);
    const unsigned displacement = (0x00040100 >> 8 * mod & 0xff) + 4 * unsigned{has_no_base};

    const unsigned in_reg =
        named(reg, (encoding.modrm >> 3 & 7) | (encoding.rex & 4) << 1, encoding);
    const unsigned in_rm = named(rm, low | (encoding.rex & 1) << 3, encoding);
    const unsigned written = overwritten == Field::reg ? in_reg : in_rm;
    const bool is_read = (in_reg == in_rm) & !has_no_base;
    const bool is_free = (overwritten != Field::none) & !has_sib & !is_read & (written != rsp);

    shape = base;
    shape.length += static_cast<std::uint8_t>(encoding.prefixes + has_sib + displacement);
    shape.prefixes = static_cast<std::uint8_t>(encoding.prefixes);
    shape.modrm = static_cast<std::uint8_t>(has_modrm * encoding.modrm_offset);
    shape.registers |= static_cast<std::uint16_t>(1U << in_reg | unsigned{mod == 3} << in_rm);
    shape.overwrites = is_free ? static_cast<Register>(written) : base.overwrites;
    shape.extension = encoding.rex != 0 ? Extension::rex : Extension::none;
    shape.rip_relative = has_no_base & !has_sib;
  }

  bool operator==(const ShapeTemplate&) const = default;

 private:
  static unsigned named(Role role, unsigned number, const Encoding& encoding) {
    const bool may_be_high_byte = (role == Role::byte_register) & (encoding.rex == 0);
    return role == Role::other ? unsigned{no_register} : number & (may_be_high_byte ? 3U : 15U);
  }
};

struct OpcodeTable {
  using Row = std::uint16_t[Encoding::modrm_keys];

  /// False if the table lacks the instruction.
  bool look_up(Instruction& instruction) const {
    const Encoding encoding{instruction.bytes};
    const std::uint16_t index = rows[row_of[encoding.opcode_key]][encoding.modrm_key()];
    if (index == 0) return false;
    templates[index].apply(encoding, instruction.shape);
    return true;
  }

  // Row 0 and template 0 stand for the instructions that only Zydis can decode.
  std::uint16_t row_of[Encoding::opcode_keys];
  Row rows[768];
  ShapeTemplate templates[1024];
};

}  // namespace perftally::translator
