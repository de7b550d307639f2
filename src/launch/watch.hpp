// Follows one run to its end: delays, intervals, control commands, the timeout and signals.
#pragma once

#include <chrono>

#include "launch/child.hpp"
#include "launch/control.hpp"
#include "launch/observer.hpp"

namespace perftally::tool {

/// When to count, and for how long.
struct Schedule {
  bool counts_command = true;  ///< If false, a command only sets how long counting lasts.
  /// Without a command, the run ends when all of these have ended.
  std::vector<pid_t> processes;
  std::vector<pid_t> threads;
  std::chrono::milliseconds delay{0};  ///< Negative: until a control command turns counting on.
  std::optional<std::chrono::milliseconds> interval;
  std::optional<std::chrono::milliseconds> timeout;
};

/// A run that is about to start. `child` is null without a command, `control` without --control.
struct Watched {
  Schedule schedule;
  ProcessState& state;
  Child* child = nullptr;
  ControlChannel* control = nullptr;
  bool counts_from_start = true;

  /// Obeys the control commands that are already waiting. They override the delay.
  static Watched of(Schedule schedule, ProcessState& state, std::optional<Child>& child,
                    ControlChannel* control);
};

struct WatchResult {
  std::uint64_t counting_ns = 0;
  std::optional<Ending> ending;
  bool timed_out = false;
  bool counted_throughout = false;
};

/// Releases the child. Returns when it has been reaped and the observer has its last reading.
WatchResult watch(const Watched& run, RunObserver& observer);

}  // namespace perftally::tool
