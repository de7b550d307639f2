#include "oracle/classifiers.hpp"

#include <Zydis/Zydis.h>

#include <cstring>
#include <map>
#include <stdexcept>
#include <string>

namespace perftally::testing {
namespace {

Traits branch_traits(const ZydisDecodedInstruction& instruction) {
  switch (instruction.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
      return conditional;
    case ZYDIS_CATEGORY_UNCOND_BR:
    case ZYDIS_CATEGORY_CALL:
    case ZYDIS_CATEGORY_RET:
      return branch;
    default:
      return plain;
  }
}

Traits memory_traits(const ZydisDecodedInstruction& instruction,
                     const ZydisDecodedOperand* operands) {
  const ZydisInstructionCategory category = instruction.meta.category;
  if (category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_PREFETCH) return plain;
  Traits traits = plain;
  for (const auto* operand = operands; operand < operands + instruction.operand_count; ++operand) {
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) continue;
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) traits |= load;
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) traits |= store;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_XCHG) traits |= atomic;
  }
  return traits;
}

}  // namespace

Classifier declared_in(std::string_view executable) {
  const std::size_t marker = executable.find(declarations_marker);
  if (marker == std::string_view::npos) throw std::runtime_error{"the program declares nothing"};

  std::map<std::string, Traits, std::less<>> known;
  for (std::size_t at = marker + declarations_marker.size();; at += sizeof(Declaration)) {
    Declaration declaration{};
    std::memcpy(&declaration, executable.data() + at, sizeof declaration);
    if (declaration.length == 0) break;
    const std::string bytes{executable.substr(marker + declaration.offset, declaration.length)};
    if (known.emplace(bytes, declaration.traits).first->second != declaration.traits)
      throw std::runtime_error{"one instruction is declared in two ways"};
  }

  // No x86 instruction is the beginning of another.
  return [known](std::string_view code) -> std::optional<Traits> {
    for (std::size_t length = 1; length <= code.size(); ++length) {
      const auto found = known.find(code.substr(0, length));
      if (found != known.end()) return found->second;
    }
    return std::nullopt;
  };
}

std::optional<Traits> decoded(std::string_view code) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction instruction;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  if (ZYAN_FAILED(
          ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &instruction, operands)))
    return std::nullopt;

  Traits traits = branch_traits(instruction) | memory_traits(instruction, operands);
  if (instruction.attributes & ZYDIS_ATTRIB_HAS_LOCK) traits |= atomic;
  if (instruction.meta.category == ZYDIS_CATEGORY_STRINGOP) traits |= repeats;
  return traits;
}

}  // namespace perftally::testing
