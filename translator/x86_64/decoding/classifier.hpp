// The counting rules, and what else the translator asks about an instruction.
#pragma once

#include "translator/x86_64/decoding/instruction.hpp"
#include "translator/x86_64/decoding/zydis.hpp"

namespace perftally::translator {

Shape classify(const Decoded& decoded);

}  // namespace perftally::translator
