// A translated process's side of block description.hpp. Call these only if there is a
// Process::address map.
#pragma once

#include "translator/core/code_cache.hpp"

namespace perftally::translator {

/// For a new table: keeps the block descriptions of the first `blocks` blocks, and publishes them.
void restart_block_descriptions(const Locked& lock, BlockIndex blocks);
/// Whether those of another Trace would fit.
bool block_descriptions_have_room(const Locked& lock);
void add_block_description(const Locked& lock, BlockIndex block, const Instruction* first,
                           const Instruction* end);

// These take no lock. Those with a block are for a thread that is `in_cache`.

CodeLocation place_of_last_instruction(BlockIndex block);
void count_single(const Thread& thread, CodeLocation place, unsigned events, std::int64_t change);
/// Adds the first `part` instructions of a block, or if that is negative takes back the last ones.
void count_singly(const Thread& thread, BlockIndex block, std::int64_t part);

}  // namespace perftally::translator
