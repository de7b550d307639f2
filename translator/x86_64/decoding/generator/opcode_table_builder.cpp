// This file knows no instruction. For each entry it decodes samples that have different registers
// and addresses, and then searches for a template that reproduces all of their Shapes.

#include "translator/x86_64/decoding/generator/opcode_table_builder.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "translator/x86_64/decoding/zydis.hpp"

namespace perftally::translator {
namespace {

using Row = std::array<std::uint16_t, Encoding::modrm_keys>;

bool decode_with_zydis(const Instruction& instruction, Decoded& decoded) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, instruction.bytes, Instruction::longest,
                                             &decoded.instruction, decoded.operands));
}

/// The inverse of Encoding's constructor. `rex` lacks its W bit, which is in the key.
Instruction encode(unsigned opcode_key, unsigned rex, unsigned modrm, unsigned sib) {
  Instruction instruction{};
  std::uint8_t* next = instruction.bytes;
  if (opcode_key >> 10 != 0) *next++ = Encoding::known_prefixes[opcode_key >> 10];
  if ((opcode_key & 0x200) != 0) rex |= 0x48;
  if (rex != 0) *next++ = static_cast<std::uint8_t>(rex);
  if ((opcode_key & 0x100) != 0) *next++ = 0x0f;
  for (const unsigned byte : {opcode_key, modrm, sib}) *next++ = static_cast<std::uint8_t>(byte);
  return instruction;
}

/// False if it is invalid, or if what we took for the opcode is really a prefix or an escape.
bool classify_sample(Instruction& sample, unsigned opcode_key) {
  Decoded decoded;
  if (!decode_with_zydis(sample, decoded)) return false;
  const Encoding encoding{sample.bytes};
  const auto map = (opcode_key & 0x100) != 0 ? ZYDIS_OPCODE_MAP_0F : ZYDIS_OPCODE_MAP_DEFAULT;
  sample.shape = classify(decoded);
  return encoding.opcode_key == opcode_key && sample.shape.prefixes == encoding.prefixes &&
         decoded.instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
         decoded.instruction.opcode_map == map;
}

/// Empty if any sample fails. The first has no SIB byte and no displacement.
std::vector<Instruction> samples_of(unsigned opcode_key, unsigned modrm_key) {
  constexpr unsigned sib_without_base = 0x25;
  const bool is_register = modrm_key >= 8;
  const std::vector<unsigned> mod_and_rm =
      is_register ? std::vector<unsigned>{0xc0, 0xc1, 0xc2, 0xc3, 0xc4, 0xc5, 0xc6, 0xc7}
                  : std::vector<unsigned>{0, 1, 2, 3, 4, 5, 6, 7, 0x45, 0x84};
  std::vector<Instruction> samples;
  for (const unsigned rex : {0U, 0x41U, 0x44U, 0x47U}) {
    for (const unsigned form : mod_and_rm) {
      samples.push_back(encode(opcode_key, rex, form | (modrm_key & 7) << 3, sib_without_base));
      if (!classify_sample(samples.back(), opcode_key)) return {};
      if (samples.back().shape.modrm == 0) break;
    }
  }
  return samples;
}

/// What all the samples have in common.
Shape common_shape(const std::vector<Instruction>& samples) {
  Shape base = samples.front().shape;
  base.length -= base.prefixes;
  base.modrm = base.modrm != 0 ? 1 : 0;
  base.prefixes = 0;
  base.extension = Extension::none;
  for (const Instruction& sample : samples) {
    base.registers &= sample.shape.registers;
    if (sample.shape.overwrites != base.overwrites) base.overwrites = no_register;
  }
  return base;
}

std::optional<ShapeTemplate> template_for(const std::vector<Instruction>& samples) {
  if (samples.empty()) return std::nullopt;
  using enum ShapeTemplate::Role;
  using Field = ShapeTemplate::Field;
  ShapeTemplate guess{.base = common_shape(samples)};
  const auto is_reproduced = [&guess](const Instruction& sample) {
    Shape shape{};
    guess.apply(Encoding{sample.bytes}, shape);
    return shape == sample.shape;
  };
  for (const Field overwritten : {Field::none, Field::reg, Field::rm}) {
    for (const auto reg : {other, general_register, byte_register}) {
      for (const auto rm : {other, general_register, byte_register}) {
        guess = {guess.base, reg, rm, overwritten};
        if (std::ranges::all_of(samples, is_reproduced)) return guess;
      }
    }
  }
  return std::nullopt;
}

/// Adds `item` unless it is there already.
template <class T>
std::uint16_t index_in(std::vector<T>& items, const T& item) {
  auto found = std::ranges::find(items, item);
  if (found == items.end()) found = items.insert(found, item);
  return static_cast<std::uint16_t>(found - items.begin());
}

}  // namespace

std::optional<Shape> shape_by_zydis(const Instruction& instruction) {
  Decoded decoded;
  return decode_with_zydis(instruction, decoded) ? std::optional{classify(decoded)} : std::nullopt;
}

bool fill_opcode_table(OpcodeTable& table) {
  std::vector<Row> rows(1);
  std::vector<ShapeTemplate> templates(1);
  for (unsigned opcode_key = 0; opcode_key < Encoding::opcode_keys; ++opcode_key) {
    Row row{};
    for (unsigned modrm_key = 0; modrm_key < Encoding::modrm_keys; ++modrm_key) {
      if (const auto found = template_for(samples_of(opcode_key, modrm_key)))
        row[modrm_key] = index_in(templates, *found);
    }
    table.row_of[opcode_key] = index_in(rows, row);
  }
  if (rows.size() > std::size(table.rows) || templates.size() > std::size(table.templates))
    return false;
  for (std::size_t row = 0; row < rows.size(); ++row) std::ranges::copy(rows[row], table.rows[row]);
  std::ranges::copy(templates, table.templates);
  return true;
}

}  // namespace perftally::translator
