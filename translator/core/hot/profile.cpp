#include "translator/core/hot/profile.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace perftally::translator {
namespace {

/// Threads write these without a lock. A torn entry is only a bad guess.
struct BranchHistory {
  Address target;  ///< For an indirect branch: its commonest target of late.
  std::uint32_t pc;
  std::uint16_t hits;  ///< How many of the samples went to `target`, or took the branch.
  std::uint16_t samples;
};

struct BlockHistory {
  static constexpr std::uint32_t hot = 1U << 31;

  /// For a cold block, the passes that hot traces have absorbed. For a hot one, `hot` plus the
  /// block that it replaced.
  std::uint32_t value;
};

struct Tables {
  static constexpr std::size_t branch_count = 1 << 15;
  BranchHistory branches[branch_count];
  BlockHistory blocks[slot_count];
} * tables;
Word known_generation;

/// Neighbouring branches get neighbouring entries, so a small program touches few pages.
BranchHistory& history_at(Address pc) { return tables->branches[pc / 4 % Tables::branch_count]; }

bool describes(const BranchHistory& history, Address pc) {
  return history.pc == static_cast<std::uint32_t>(pc);
}

}  // namespace

void start_profile(const Locked& lock) {
  tables = pointer<Tables>(reserve_apart(lock, sizeof *tables));
}

void sample_branch(Address pc, Address target) {
  constexpr std::uint16_t most_samples = 64;
  BranchHistory& history = history_at(pc);
  if (!describes(history, pc)) history = {.target = target, .pc = static_cast<std::uint32_t>(pc)};
  if (history.samples == most_samples) history.samples /= 2, history.hits /= 2;
  ++history.samples;
  if (history.target == target) ++history.hits;
  // The new favourite starts with a miss, since the branch is known to have other targets.
  if (2 * history.hits < history.samples) history = {target, history.pc, 1, 2};
}

Profile::Profile(const Locked& lock, Thread& thread)
    : cache_{code_cache(lock)}, counters_{thread.counters()} {
  const Word before = std::exchange(known_generation, cache_.generation());
  if (before != 0 && before != known_generation &&
      sys(SYS_madvise, tables->blocks, sizeof tables->blocks, MADV_DONTNEED) != 0)
    __builtin_memset(tables->blocks, 0, sizeof tables->blocks);
}

bool Profile::is_hot(BlockIndex block) const {
  return tables->blocks[block].value >= BlockHistory::hot;
}

Word Profile::passes(BlockIndex block) const {
  if (block == 0) return 0;
  return counters_[block] +
         (is_hot(block) ? passes(tables->blocks[block].value - BlockHistory::hot) : 0);
}

Word Profile::passes_left(BlockIndex block) const {
  const Word passes = std::min<Word>(counters_[block], BlockHistory::hot - 1);
  return passes - std::min<Word>(passes, tables->blocks[block].value);
}

void Profile::absorb(BlockIndex block, Word passes) {
  if (block != 0)
    tables->blocks[block].value += static_cast<std::uint32_t>(std::min(passes, passes_left(block)));
}

void Profile::note_hot(BlockIndex hot, BlockIndex cold) {
  tables->blocks[hot].value = BlockHistory::hot + cold;
}

/// The answer is kept, because the cold blocks stop counting once a hot trace holds the branch.
Odds Profile::odds_of(const Instruction& branch) {
  BranchHistory& history = history_at(branch.pc);
  if (!describes(history, branch.pc) || history.samples != Odds::whole) {
    history = {.pc = static_cast<std::uint32_t>(branch.pc),
               .hits = static_cast<std::uint16_t>(estimate_odds(branch).share),
               .samples = Odds::whole};
  }
  return {std::min<Word>(history.hits, Odds::whole)};
}

/// Only blocks have counters, not edges. But the blocks that end in the branch are those that fall
/// through to the block after it, and often nothing else leads there.
Odds Profile::estimate_odds(const Instruction& branch) const {
  const BlockIndex next = cache_.find(branch.next());
  const Word at_next = passes(next);
  const Word at_target = passes(cache_.find(branch.target()));
  if (at_next == 0 || at_target == 0) return {at_target == 0 ? 0 : Odds::whole};

  const BlockIndex cold = is_hot(next) ? tables->blocks[next].value - BlockHistory::hot : next;
  Word total = cold != 0 && cache_.fragment_of(cold).first_block != cold ? counters_[cold - 1] : 0;
  bool is_join = is_hot(next) || cache_.block(next).entry != 0;
  for (std::uint32_t link = cache_.block(next).first_link; link != 0;) {
    const Exit& exit = cache_.exit(link);
    const BlockIndex from = cache_.end_of(cache_.fragment_at(cache_.address(exit.site))) - 1;
    if (exit.reason == Exit::fall_through) total += counters_[from];
    is_join = is_join || exit.reason != Exit::fall_through;
    link = exit.next_link;
  }
  if (total == 0) return {at_target * Odds::whole / (at_target + at_next)};
  const Word least = total - std::min(total, at_next);
  const Word most = std::min(total, at_target);
  return {(is_join ? (least + most) / 2 : std::min(least, most)) * Odds::whole / total};
}

Address Profile::usual_target(const Instruction& branch) {
  const BranchHistory history = history_at(branch.pc);
  return describes(history, branch.pc) && 8 * history.hits >= 7 * history.samples ? history.target
                                                                                  : 0;
}

}  // namespace perftally::translator
