// Bytes to Shapes.
#pragma once

#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// False if `zydis` is not a library that we can use.
bool start_decoder(int zydis);

/// Sets `shape` from `bytes`, of which `available` are real.
void decode(const Locked& lock, Instruction& instruction, std::size_t available);

}  // namespace perftally::translator
