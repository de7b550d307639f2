// A private copy of Zydis. The program may be static, or have no libc yet, so we link it ourselves.
#pragma once

#include <Zydis/Decoder.h>

#include "translator/support/system.hpp"

namespace perftally::translator {

struct Decoded {
  ZydisDecodedInstruction instruction;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/// False if the file is not a Zydis 4 that needs no more of libc than we have.
bool load_zydis(int descriptor);

/// Leaves the program's vector registers and fs as they were.
ZyanStatus run_zydis(const std::uint8_t* bytes, std::size_t size, Decoded& decoded);

}  // namespace perftally::translator
