// The counters of one run, as the loop that watches it sees them.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace perftally::tool {

/// A time on the monotonic clock that does not come.
constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

/// The reason for a count over no time at all.
constexpr const char* never_on = "not counted: the target did not run while counting was on";

/// Counting starts off.
class RunObserver {
 public:
  RunObserver() = default;
  RunObserver(const RunObserver&) = delete;
  RunObserver& operator=(const RunObserver&) = delete;
  virtual ~RunObserver() = default;

  /// Counts from the very start: the command, if there is one, is about to be released.
  virtual void count_from_start() = 0;
  virtual void set_counting(bool on) = 0;
  /// The command has ended by itself, and is not yet reaped.
  virtual void command_ended() {}

  /// keep_up() is called when one of these is readable, when due() has come, and at other times.
  [[nodiscard]] virtual std::vector<int> descriptors() const { return {}; }
  [[nodiscard]] virtual std::uint64_t due() const = 0;
  virtual void keep_up() = 0;
  /// Whether it will take no more. That ends the run, unless the run is of a counted command.
  [[nodiscard]] virtual bool gave_up() const { return false; }

  /// Takes the reading that ends an interval or the run.
  virtual void read() = 0;
  /// Hands on the interval that the last reading ended. Counting was to begin at `zero_ns`.
  /// Returns whether anyone still wants intervals.
  virtual bool end_interval(std::uint64_t zero_ns) = 0;
};

}  // namespace perftally::tool
