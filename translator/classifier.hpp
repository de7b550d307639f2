// The counting rules, and what else the translator asks about an instruction.
#pragma once

#include "translator/instruction.hpp"
#include "translator/zydis.hpp"

namespace perftally::translator {

Shape classify(const Decoded& decoded);

}  // namespace perftally::translator
