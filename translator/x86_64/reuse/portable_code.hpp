// Converts translated code to and from its *portable* form, in which addresses are relative to the
// program's mapping, and counters to the first block of a batch.
#pragma once

#include "translator/core/code_cache.hpp"
#include "translator/x86_64/reuse/relocation.hpp"

namespace perftally::translator {

/// Where the code lies in one process.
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

/// Converts one field of `copy`, a copy of the code. False if it has no portable form.
bool make_portable(std::uint8_t* copy, Relocation relocation, Placement from);

/// Converts the fields of one kind, in portable code that has been copied to its place.
void relocate(CodeCache& cache, Relocation::Kind kind, std::span<const std::uint16_t> ends,
              Placement to);

/// Adds `amount` to each 8-byte field that ends at one of these offsets from `base`.
void add_to_words(Address base, std::span<const std::uint16_t> ends, Word amount);

}  // namespace perftally::translator
