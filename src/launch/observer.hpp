// The callbacks through which `watch` drives a run's counters or sampler.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace perftally::tool {

/// A time on the monotonic clock that never comes.
constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

/// Counting is off at first.
class RunObserver {
 public:
  RunObserver() = default;
  RunObserver(const RunObserver&) = delete;
  RunObserver& operator=(const RunObserver&) = delete;
  virtual ~RunObserver() = default;

  /// Called if counting is on from the very start, just before any command is released.
  virtual void count_from_start() = 0;
  virtual void set_counting(bool on) = 0;

  /// keep_up() is called when a descriptor is readable, at the time due(), and possibly more often.
  [[nodiscard]] virtual std::vector<int> descriptors() const { return {}; }
  [[nodiscard]] virtual std::uint64_t due() const = 0;
  virtual void keep_up() = 0;
  /// True if the observer can take no more data. That ends the run, unless a command is counted.
  [[nodiscard]] virtual bool gave_up() const { return false; }

  /// The command has ended by itself, and is not yet reaped.
  virtual void command_ended() {}
  /// The run's clock has stopped, and the last reading comes next. `counting` is whether counting
  /// is still on.
  virtual void stopping(bool /*counting*/) {}
  /// Takes the reading that ends an interval or the run.
  virtual void read() = 0;
  /// Reports the interval that the last reading ended. Its time is relative to `zero_ns`, when
  /// counting was due to begin. Returns false if further intervals are not wanted.
  virtual bool end_interval(std::uint64_t zero_ns) = 0;
};

}  // namespace perftally::tool
