#include "translator/core/hot/promotion.hpp"

#include <algorithm>

#include "translator/core/code_map.hpp"
#include "translator/core/hooks.hpp"
#include "translator/core/hot/hot_trace.hpp"
#include "translator/x86_64/emitter.hpp"

namespace perftally::translator {
namespace {

/// Keeps the time spent on looking through the counters a small part of that spent in cold code.
constexpr BlockIndex blocks_per_poll = 32;

std::atomic<std::uint32_t> polls;

void promote(const Locked& lock, Profile& profile, BlockIndex head) {
  CodeCache& cache = code_cache(lock);
  const Trace& trace = hot_trace_from(lock, profile, head);
  profile.absorb(head, profile.passes_left(head));
  // Reading the code may have turned up an rseq section, and dropped the block.
  if (trace.size == 0 || cache.block(head).code == 0) return;
  BranchTable::expect_hot_entries();
  BlockIndex replaced[Trace::most_instructions];
  BlockIndex count = 0;
  for (const Instruction& instruction : std::span{trace.instructions, trace.size}) {
    if (instruction.starts_block)
      replaced[count++] = instruction.is_listed ? cache.find(instruction.pc) : 0;
  }
  const BlockIndex first = emit(lock, trace, /*with_entry=*/cache.block(head).entry != 0);
  for (BlockIndex index = 0; index < count; ++index) {
    const BlockIndex cold = replaced[index];
    profile.note_hot(first + index, profile.is_hot(cold) ? 0 : cold);
    if (cold != 0) cache.replace_block(cold, first + index);
  }
}

/// Promotes those of the blocks in [first, end) that are hot.
void promote_among(const Locked& lock, Thread& thread, BlockIndex first, BlockIndex end) {
  const Word enough = hot_passes(lock);
  if (enough == 0 || process.stopped) return;
  CodeCache& cache = code_cache(lock);
  Profile profile{lock, thread};
  const Word* const counters = thread.counters();
  // Blocks are numbered as they first ran, so a trace starts before the code that it leads to.
  for (BlockIndex block = first; block < end; ++block) {
    if (counters[block] < enough || profile.passes_left(block) < enough) continue;
    if (!cache.has_room() || hooks::needs_flush(lock)) return;
    if (cache.block(block).code != 0) {
      promote(lock, profile, block);
    } else {
      profile.absorb(block, profile.passes_left(block));
    }
  }
}

}  // namespace

std::uint32_t hot_passes(const Locked& lock) {
  if (process.fills_logs || hooks::forbids_hot_traces(lock)) return 0;
  return process.launched() ? process.settings.hot_passes : Ledger::usual_hot_passes;
}

bool is_time_to_promote(std::uint32_t weight) {
  // A lost update does no harm.
  const std::uint32_t count = polls.load(std::memory_order_relaxed) + weight;
  const bool is_time = count > code_cache().block_count() / blocks_per_poll;
  polls.store(is_time ? 0 : count, std::memory_order_relaxed);
  return is_time;
}

void promote_hot_code(Thread& thread) {
  const Locked lock;
  promote_among(lock, thread, event_count, code_cache(lock).block_count());
}

void promote_generated_loop(Thread& thread) {
  constexpr BlockIndex neighbours = 128;
  const Locked lock;
  const Address pc = thread.context.pc;
  if (process.stopped || code_map(lock).has_watched({pc, pc + 1})) return;
  const CodeCache& cache = code_cache(lock);
  const BlockIndex block = cache.find(pc);
  if (block == 0) return;
  promote_among(lock, thread, std::max<BlockIndex>(block, event_count + neighbours) - neighbours,
                std::min(block + neighbours, cache.block_count()));
}

}  // namespace perftally::translator
