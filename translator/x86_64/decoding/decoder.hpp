// Decodes the program's instructions, and caches the results.
#pragma once

#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// Loads Zydis from an open file. False if that is not a library that we can use.
bool start_decoder(int zydis);

/// Sets the instruction's `shape` from its `bytes`, of which the first `available` are valid.
void decode(const Locked& lock, Instruction& instruction, std::size_t available);

}  // namespace perftally::translator
