// Writes the translation of a Trace.
#pragma once

#include "translator/core/code_cache.hpp"
#include "translator/core/trace.hpp"

namespace perftally::translator {

/// Returns its first block. `with_entry` makes that the target of an indirect branch as well.
BlockIndex emit(const Locked& lock, const Trace& trace, bool with_entry);

/// Lets indirect branches reach a block that was translated for a direct one.
void emit_entry(const Locked& lock, BlockIndex block);

}  // namespace perftally::translator
