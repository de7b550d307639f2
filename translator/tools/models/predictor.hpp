// Models a branch predictor: gshare for directions, and a table of last targets for indirect
// branches.
#pragma once

#include <span>

#include "translator/core/thread.hpp"
#include "translator/x86_64/instrumentation/logs.hpp"

namespace perftally::translator {

class Predictor {
 public:
  static std::size_t memory_for(const PredictorGeometry& geometry) {
    return geometry.entries * (sizeof *targets_ + sizeof *counters_);
  }
  /// `memory` must be zeroed.
  Predictor(const PredictorGeometry& geometry, Address memory);

  /// Replays the calling thread's log, whose newest record comes first. Overwrites the record
  /// before that.
  void replay(Thread& thread, std::span<BranchRecord> log);

 private:
  void replay_with_vectors(Thread& thread, std::span<const BranchRecord> log);
  /// Takes the two records of an indirect branch. Returns whether its target was mispredicted.
  bool learn_target(BranchRecord site, BranchRecord record);

  std::uint32_t* targets_;
  std::uint8_t* counters_;
  Word history_mask_;
  std::uint32_t target_sites_;  ///< How many values `last_target_` can have.
  Word history_ = 0;
  std::uint32_t last_target_ = 0;
};

}  // namespace perftally::translator
