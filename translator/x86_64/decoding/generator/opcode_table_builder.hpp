// Fills an OpcodeTable from Zydis's answers. This runs during the build, as an ordinary program.
#pragma once

#include <optional>

#include "translator/x86_64/decoding/opcode_table.hpp"

namespace perftally::translator {

/// What Zydis and the classifier make of an instruction. Empty if it is invalid.
std::optional<Shape> shape_by_zydis(const Instruction& instruction);

/// `table` must be zeroed. False if it has too little room.
bool fill_opcode_table(OpcodeTable& table);

}  // namespace perftally::translator
