// The interface by which the tool counts tasks: one engine's share of the events, during one run.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engines/counted_event.hpp"
#include "launch/child.hpp"
#include "launch/observer.hpp"
#include "results/run_result.hpp"

namespace perftally {

/// The reason given for an unavailable count that covers no time at all.
constexpr const char* never_on = "not counted: the target did not run while counting was on";

/// What one engine counted in an interval or a whole run. Metrics are added later.
struct RunCounts {
  tool::ResultSection total;
  std::vector<tool::ResultSection> parts;  ///< By thread, or by CPU and cgroup.
  std::vector<Count> of_unlisted_thread;   ///< Fills the row of a thread only other engines saw.
  /// An engine that times its own readings sets these two: how long counting was on, and when the
  /// last reading was taken.
  std::optional<std::uint64_t> counting_ns;
  std::optional<std::uint64_t> read_ns;
  bool omit_total = false;  ///< An interval then shows only its parts, if any.
  std::vector<Note> notes;
};

/// Counting is off at first. The functions are declared in the order in which they are called.
class RunCounter {
 public:
  RunCounter() = default;
  RunCounter(const RunCounter&) = delete;
  RunCounter& operator=(const RunCounter&) = delete;
  virtual ~RunCounter() = default;

  /// Called before the command is forked.
  virtual void prepare(tool::Program& /*program*/) {}
  /// Opens the counters. `command` is paused before its exec, or is null if none was launched.
  virtual Result<void> attach(tool::Child* command, bool counts_from_start) = 0;
  /// The engine's share of the events, in order, followed by any events that it had to add.
  [[nodiscard]] virtual std::vector<CountedEvent> events() const = 0;
  /// Whether the engine's own work adds to the elapsed time, and to other engines' counts.
  [[nodiscard]] virtual bool slows_command() const { return false; }
  /// Whether the engine still counts the command's descendants once the command has ended.
  [[nodiscard]] virtual bool outlasts_command() const { return true; }
  /// The threads on which the engine has perf_event counters. A setuid exec drops such counters.
  [[nodiscard]] virtual std::span<const pid_t> perf_event_threads() const { return {}; }

  // These are called while the run is in progress. RunObserver explains them.
  virtual void count_from_start() { set_counting(true); }
  virtual void set_counting(bool on) = 0;
  [[nodiscard]] virtual std::vector<int> descriptors() const { return {}; }
  [[nodiscard]] virtual std::uint64_t due() const { return tool::never; }
  virtual void keep_up() {}
  virtual void command_ended() {}
  virtual void read() = 0;

  /// The counts from the last call to the last read(). `zero_ns` is when counting was due to begin.
  virtual RunCounts interval(std::uint64_t zero_ns) = 0;
  /// The counts from the start to the last read().
  virtual RunCounts whole() = 0;
  /// Adds what only this engine knows to the combined result. Fails if the counts are unusable.
  virtual Result<void> finish(tool::RunResult& /*result*/) { return {}; }
};

}  // namespace perftally
