// Emits the translation of a Trace into the code cache.
#pragma once

#include "translator/core/code_cache.hpp"
#include "translator/core/trace.hpp"

namespace perftally::translator {

/// Returns the trace's first block. `with_entry` also lets indirect branches reach that block.
BlockIndex emit(const Locked& lock, const Trace& trace, bool with_entry);

/// Lets indirect branches reach a block that was translated for a direct branch.
void emit_entry(const Locked& lock, BlockIndex block);

}  // namespace perftally::translator
