// Converts a fragment's code and RecoverySteps to and from their *portable* form, in which
// addresses are relative to the program's mapping and counters to the fragment's first block.
#pragma once

#include "translator/core/code_cache.hpp"
#include "translator/x86_64/reuse/relocation.hpp"

namespace perftally::translator {

/// Where a fragment lies in one process.
struct Placement {
  Address code;
  Address mapping;  ///< The start of the mapping from which it was translated.
  BlockIndex first_block;
};

/// Fragments keep their address modulo this, so that no patchable jump crosses a cache line.
inline constexpr unsigned code_alignment = 64;

/// Sums up what the choice of instructions depends on. Portable code fits only a mapping for which
/// this is the same.
Word encoding_context(const CodeCache& cache, Address mapping);

/// Converts `copy`, a copy of the code. False if the fragment has no portable form.
bool make_portable(std::uint8_t* copy, std::span<const Relocation> relocations, Placement from);
void make_portable(std::span<RecoveryStep> steps, Address mapping);

/// Converts portable code that has been copied to its place in the cache.
void relocate(CodeCache& cache, std::span<const Relocation> relocations, Placement to);
void relocate(std::span<RecoveryStep> steps, Address mapping);

}  // namespace perftally::translator
