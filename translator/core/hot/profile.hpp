// What is known of where the program's time goes. The counters of the first translations give the
// frequency of each block, and polls sample the targets of indirect branches.
#pragma once

#include "translator/core/code_cache.hpp"

namespace perftally::translator {

/// A probability, as a share of `whole`.
struct Odds {
  static constexpr Word whole = 256;
  Word share;

  [[nodiscard]] Word of(Word passes) const { return passes * share / whole; }
};

/// Maps the tables. Call it once.
void start_profile(const Locked& lock);
/// Notes that the indirect branch at `pc` has gone to `target`. Needs no lock.
void sample_branch(Address pc, Address target);

/// The profile according to one thread's counters.
class Profile {
 public:
  Profile(const Locked& lock, Thread& thread);

  [[nodiscard]] bool is_hot(BlockIndex block) const;
  /// How often the block has run, including the block that it replaced. 0 for block 0.
  [[nodiscard]] Word passes(BlockIndex block) const;
  /// Those of a cold block's passes that no hot trace would have taken.
  [[nodiscard]] Word passes_left(BlockIndex block) const;
  /// Notes that a hot trace will take this many of the block's passes.
  void absorb(BlockIndex block, Word passes);
  /// `cold` is the block that `hot` replaces, or 0.
  void note_hot(BlockIndex hot, BlockIndex cold);

  /// The odds that a conditional branch is taken.
  Odds odds_of(const Instruction& branch);
  /// The target that an indirect branch nearly always has, or 0.
  [[nodiscard]] static Address usual_target(const Instruction& branch);

 private:
  [[nodiscard]] Odds estimate_odds(const Instruction& branch) const;

  const CodeCache& cache_;
  const Word* counters_;
};

}  // namespace perftally::translator
