// The state that the emulated PMU keeps for each thread. It survives an exec.
#pragma once

#include "translator/abi/tally.hpp"

namespace perftally::translator::pmu {

struct Task {
  EventCounts before_exec;  ///< The thread's counts in the programs that it ran earlier.
  /// Identifies the thread's descriptor table, by the serial of the first thread that used it.
  std::uint64_t files;
  // See sampling/sampling.hpp.
  std::int64_t countdown;  ///< The events left until the next check for samples, minus one.
  std::uint64_t recheck;   ///< 1 forces a check before the next block. Other threads set it too.
  std::uint32_t passes_breakpoint;  ///< The breakpoint at the thread's pc is already counted.
  bool execs_natively;              ///< The thread is about to exec an untranslatable program.
};

}  // namespace perftally::translator::pmu
