// The state that the emulated PMU keeps for each thread. It survives an exec.
#pragma once

#include "translator/abi/tally.hpp"

namespace perftally::translator::pmu {

struct Task {
  EventCounts before_exec;  ///< The thread's counts in the programs that it ran earlier.
  /// Identifies its descriptor table: the serial of the table's first thread.
  std::uint64_t files;
  // See sampling/sampling.hpp.
  std::int64_t countdown;  ///< The events left until the next check for samples, minus one.
  std::uint64_t recheck;   ///< 1 forces a check before the next block. Other threads set it too.
  std::uint32_t passes_breakpoint;  ///< The breakpoint at its pc has been counted already.
  bool execs_natively;              ///< It is about to exec a program that cannot be translated.
};

}  // namespace perftally::translator::pmu
