// Loads and calls a private copy of Zydis, the decoding library. The program may be static or have
// no libc yet, so the translator does the dynamic linking itself.
#pragma once

#include <Zydis/Decoder.h>

#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

struct Decoded {
  ZydisDecodedInstruction instruction;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/// False unless the file is a shared library.
bool map_zydis(int descriptor);
/// Relocates Zydis, which run_zydis() otherwise does when it is first called. False unless the file
/// is Zydis 4, and needs only the few libc functions that we provide.
bool link_zydis();

/// Decodes one instruction. Preserves the program's vector registers and fs.
ZyanStatus run_zydis(const std::uint8_t* bytes, std::size_t size, Decoded& decoded);

/// Turns Zydis's description into a Shape. classifier.cpp defines it.
Shape classify(const Decoded& decoded);

}  // namespace perftally::translator
