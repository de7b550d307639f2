// What `watch` tells a run's counters or sampler while it follows the run.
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

  /// Counting is to be on from the very start. The command, if any, is about to be released.
  virtual void count_from_start() = 0;
  virtual void set_counting(bool on) = 0;

  /// keep_up() is called when one of these is readable, when due() has come, and at other times.
  [[nodiscard]] virtual std::vector<int> descriptors() const { return {}; }
  [[nodiscard]] virtual std::uint64_t due() const = 0;
  virtual void keep_up() = 0;
  /// True if it can take no more data. That ends the run, unless a command is being counted.
  [[nodiscard]] virtual bool gave_up() const { return false; }

  /// The command has ended by itself, and is not yet reaped.
  virtual void command_ended() {}
  /// The run's clock has stopped, and the last reading comes next. `counting` is whether counting
  /// is still on.
  virtual void stopping(bool /*counting*/) {}
  /// Takes the reading that ends an interval or the run.
  virtual void read() = 0;
  /// Passes on the interval that the last reading ended. Counting was to begin at `zero_ns`.
  /// Returns whether anyone still wants intervals.
  virtual bool end_interval(std::uint64_t zero_ns) = 0;
};

}  // namespace perftally::tool
