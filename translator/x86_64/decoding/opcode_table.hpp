// Decodes the common instructions without Zydis: those with an opcode of one or two bytes, and at
// most one prefix before REX. The build asks Zydis about each of them, and generator/ writes the
// answers into this table.
#pragma once

#include <array>

#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// Where the parts of an instruction lie, if it is of the sort that the table holds.
struct Encoding {
  /// The legacy prefixes that the table knows. Index 0 stands for none.
  static constexpr std::uint8_t known_prefixes[] = {0, operand_size_prefix, 0xf2, 0xf3, fs_prefix};
  static constexpr unsigned opcode_keys = std::size(known_prefixes) << 10;
  static constexpr unsigned modrm_keys = 16;

  /// For each byte, its index in `known_prefixes`.
  static constexpr auto prefix_indices = [] {
    std::array<std::uint8_t, 256> indices{};
    for (unsigned index = 1; index < std::size(known_prefixes); ++index)
      indices[known_prefixes[index]] = static_cast<std::uint8_t>(index);
    return indices;
  }();

  /// This and ShapeTemplate::apply() avoid branches, which the CPU could not predict.
  explicit Encoding(const std::uint8_t* bytes) {
    const unsigned prefix = prefix_indices[bytes[0]];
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

/// What a ModRM byte says about the bytes after it.
struct AddressForm {
  std::uint8_t size;  ///< Of SIB and the displacement, unless SIB adds one.
  bool has_sib;
  bool sib_may_lack_base;
  bool rip_relative;
};

inline constexpr auto address_forms = [] {
  std::array<AddressForm, 256> forms{};
  for (unsigned modrm = 0; modrm < 0xc0; ++modrm) {
    const unsigned mod = modrm >> 6;
    const bool has_sib = (modrm & 7) == 4;
    const bool rip_relative = mod == 0 && (modrm & 7) == 5;
    const unsigned displacement = mod == 2 || rip_relative ? 4 : mod;
    forms[modrm] = {static_cast<std::uint8_t>(displacement + (has_sib ? 1 : 0)), has_sib,
                    has_sib && mod == 0, rip_relative};
  }
  return forms;
}();

/// The Shape of instructions that differ only in their registers and their form of address.
struct ShapeTemplate {
  /// What a field of the encoding names. The values are masks: see register_in().
  enum class Role : std::uint8_t { other = 0, general_register = 15, byte_register = 3 };
  /// `rm` is in ModRM, or else in the opcode's low bits.
  enum class Field : std::uint8_t { reg, rm, none };

  /// Its length has no prefixes, SIB or displacement, and its registers are the implicit ones.
  Shape base;
  Role reg;
  Role rm;
  Field overwritten;

  /// Sets `shape` to that of one instruction.
  void apply(const Encoding& encoding, Shape& shape) const {
    const unsigned modrm_mask = -unsigned{base.modrm};
    const unsigned modrm = (encoding.modrm & modrm_mask) | ((encoding.opcode | 0xc0) & ~modrm_mask);
    const AddressForm form = address_forms[modrm];
    const unsigned lacks_base = form.sib_may_lack_base & unsigned{(encoding.sib & 7) == 5};

    const unsigned in_reg = register_in((modrm >> 3 & 7) | (encoding.rex & 4) << 1, reg, encoding);
    const unsigned in_rm = register_in((modrm & 7) | (encoding.rex & 1) << 3, rm, encoding);
    const unsigned choices = in_reg | in_rm << 8 | unsigned{base.overwrites} << 16;
    const unsigned written = choices >> 8 * static_cast<unsigned>(overwritten) & 0xff;
    const bool is_read = (in_reg == in_rm) & !form.rip_relative;
    const bool is_free = !form.has_sib & !is_read & (written != rsp);

    shape = base;
    shape.length += static_cast<std::uint8_t>(encoding.prefixes + form.size + 4 * lacks_base);
    shape.prefixes = static_cast<std::uint8_t>(encoding.prefixes);
    shape.modrm = static_cast<std::uint8_t>(encoding.modrm_offset & modrm_mask);
    shape.registers |= static_cast<std::uint16_t>(1U << in_reg | unsigned{modrm >= 0xc0} << in_rm);
    shape.overwrites = is_free ? static_cast<Register>(written) : base.overwrites;
    shape.extension = encoding.rex != 0 ? Extension::rex : Extension::none;
    shape.rip_relative = form.rip_relative;
  }

  bool operator==(const ShapeTemplate&) const = default;

 private:
  /// Without REX, the byte registers 4 to 7 are ah to bh, which are parts of registers 0 to 3.
  static unsigned register_in(unsigned field, Role role, const Encoding& encoding) {
    const auto mask = static_cast<unsigned>(role);
    const unsigned with_rex = (mask & 3) << 2 & -(encoding.rex >> 6);
    return (field & (mask | with_rex)) | (~mask & 1) * no_register;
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
