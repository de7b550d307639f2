// Follows one run to its end: delays, intervals, control commands, the timeout and signals.
#pragma once

#include "launch/child.hpp"
#include "launch/control.hpp"
#include "launch/observer.hpp"
#include "measure/coverage.hpp"
#include "measure/options.hpp"

namespace perftally::tool {

/// The pointers are null for what the run does not have.
struct Watched {
  const MeasureOptions& options;
  ProcessState& state;
  Child* child = nullptr;
  ControlChannel* control = nullptr;
  bool counts_from_start = true;
  bool delay_applies = true;  ///< False when --control has already spoken.
  Coverage* coverage = nullptr;
};

struct WatchResult {
  std::uint64_t counting_ns = 0;
  std::optional<Ending> ending;
  bool timed_out = false;
  bool counted_throughout = false;
};

/// Releases the child, and returns when it has been reaped and the gauge has its last reading.
WatchResult watch(const Watched& run, RunObserver& gauge);

}  // namespace perftally::tool
