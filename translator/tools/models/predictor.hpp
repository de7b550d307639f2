// Models a branch predictor: gshare for directions, and a table of last targets for indirect
// branches.
#pragma once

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

  /// Replays the calling thread's log. Overwrites the record at `end`.
  void replay(Thread& thread, const BranchRecord* record, BranchRecord* end);

 private:
  /// Records the target, and returns whether it was predicted.
  bool learn_target(const BranchRecord& record);

  std::uint32_t* targets_;
  std::uint8_t* counters_;
  Word history_mask_;
  Word history_ = 0;
  std::uint32_t last_target_ = 0;
};

}  // namespace perftally::translator
