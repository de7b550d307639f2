// Follows one run to its end: delays, intervals, control commands, the timeout and signals.
#pragma once

#include "run/child.hpp"
#include "run/control.hpp"
#include "run/coverage.hpp"
#include "run/gauge.hpp"
#include "run/stat_options.hpp"

namespace perftally::run {

/// The pointers are null for what the run does not have.
struct Watched {
  const StatOptions& options;
  ProcessState& state;
  Child* child = nullptr;
  Control* control = nullptr;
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
WatchResult watch(const Watched& run, Gauge& gauge);

}  // namespace perftally::run
