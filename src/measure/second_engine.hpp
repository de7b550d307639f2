// An engine that counts a launched command beside the perf engine, which keeps the kernel's events.
#pragma once

#include <string>
#include <vector>

#include "engines/perf/task/thread_splitter.hpp"
#include "launch/child.hpp"
#include "launch/observer.hpp"

namespace perftally::tool {

/// Lasts for one run.
class SecondEngine {
 public:
  SecondEngine() = default;
  SecondEngine(const SecondEngine&) = delete;
  SecondEngine& operator=(const SecondEngine&) = delete;
  virtual ~SecondEngine() = default;

  /// The same events, of which only the kernel's are in a group.
  [[nodiscard]] virtual events::Plan plan_for_kernel(const events::Machine& machine) const = 0;
  /// Call between the command's fork and its release.
  virtual Result<void> start(Child& child) = 0;

  /// Counting starts off.
  virtual void set_counting(bool on) = 0;
  /// Takes the reading that the merges go by.
  virtual void read() = 0;
  /// The time by which it must be read again.
  [[nodiscard]] virtual std::uint64_t read_by() const { return never; }
  /// The command has ended by itself, and is not yet reaped.
  virtual void command_ended() {}

  // These put its counts among the kernel's, and add the threads that only it saw.
  /// What was counted since the last call.
  virtual void merge_interval(std::vector<Count>& total,
                              std::vector<perf::ThreadCounts>& threads) = 0;
  virtual void merge_whole(std::vector<Count>& total,
                           std::vector<perf::ThreadCounts>& threads) const = 0;

  /// Whether its own work is in the elapsed time and in the kernel's counts.
  [[nodiscard]] virtual bool slows_command() const { return false; }
  [[nodiscard]] virtual std::vector<std::string> notes() const = 0;
  /// Fails if the counts cannot be trusted.
  [[nodiscard]] virtual Result<void> check() const { return {}; }
};

}  // namespace perftally::tool
