// Plays a log of accesses against the first-level cache, the last-level one and the TLB.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// How much the three take.
std::size_t memory_for_caches(const Geometry& geometry);
/// Makes empty ones of that many zeros.
void prepare_caches(const Geometry& geometry, Address caches);
/// For when the TLB is first used.
void start_tlb(const Geometry& geometry, Address caches);

/// For the calling thread, which has written the log. Overwrites the word at `end`.
void play_accesses(Thread& thread, Address caches, const Word* first, Word* end);

}  // namespace perftally::translator
