// A branch predictor: gshare for directions, and a table of last targets for indirect branches.
#pragma once

#include "translator/core/thread.hpp"
#include "translator/x86_64/instrumentation/logs.hpp"

namespace perftally::translator {

class Predictor {
 public:
  static std::size_t memory_for(const PredictorGeometry& geometry) {
    return geometry.entries * (sizeof *targets_ + sizeof *counters_);
  }
  /// `memory` holds zeros.
  Predictor(const PredictorGeometry& geometry, Address memory);

  /// For the calling thread, which has written the log. Overwrites the record at `end`.
  void play(Thread& thread, const BranchRecord* record, BranchRecord* end);

 private:
  /// Learns it, and returns whether it was foreseen.
  bool learn_target(const BranchRecord& record);

  std::uint32_t* targets_;
  std::uint8_t* counters_;
  Word history_mask_;
  Word history_ = 0;
  std::uint32_t last_target_ = 0;
};

}  // namespace perftally::translator
