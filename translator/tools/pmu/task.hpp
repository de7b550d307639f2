// What the emulated PMU keeps for a thread, across its execs too.
#pragma once

#include "translator/abi/tally.hpp"

namespace perftally::translator::pmu {

struct Task {
  EventCounts before_exec;  ///< What it did in earlier programs.
  std::uint64_t files;  ///< Names its table of descriptors: the serial of the first to use that.
  // See countdown.hpp.
  std::int64_t countdown;  ///< One less than the events until the next look at its counters.
  std::uint64_t recheck;   ///< 1 makes it look before its next block. Other threads set it too.
  std::uint32_t passes_breakpoint;  ///< It has been counted at the one that it stands at.
  bool execs_natively;              ///< See prepare_native_exec().
};

}  // namespace perftally::translator::pmu
