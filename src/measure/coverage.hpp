// Finds out whether a run's counts cover all of its target's work, and flags them if not. For that
// it follows the target's execs, and a launched command's orphans and named regions.
#pragma once

#include "counting/regions/channel.hpp"
#include "launch/orphans.hpp"
#include "launch/watch.hpp"
#include "measure/exec_watch.hpp"
#include "measure/options.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

class Coverage {
 public:
  /// Construct one for each run, before the counters are attached. `regions` may be null.
  Coverage(const MeasureOptions& options, const Watched& run, bool by_cpu,
           counting::OfferedTable* regions);

  /// Watches the threads that perf_event counts natively, or else the command, before it starts.
  void watch_execs(std::span<const pid_t> threads);
  /// Call this if an engine stops counting as soon as the command ends.
  void end_with_command() { counts_after_command_ = false; }

  /// Call keep_up() when one of these is ready to read, and at SIGCHLD.
  [[nodiscard]] std::vector<int> descriptors() const;
  void keep_up();
  void set_counting(bool on);
  /// Call before the last reading. `counting` is whether counting is still on.
  void end(bool counting);

  /// Returns the command's `usage` plus the usage of the descendants that it did not wait for.
  [[nodiscard]] rusage with_orphans(const rusage& usage) const;
  /// Flags the section's counts as partial or perturbed, according to what is known so far.
  void qualify(ResultSection& section) const;
  /// Flags every part of a finished result, and notes why.
  void qualify(RunResult& result) const;

 private:
  [[nodiscard]] bool lost_exec() const { return counts_natively_ && execs_ && execs_->shortfall(); }

  const Child* command_;
  bool inherit_;
  bool counts_natively_ = false;
  bool watched_regions_ = false;  ///< If the watch then ends early, regions may be lost unseen.
  bool counts_after_command_ = true;
  counting::OfferedTable* regions_;
  std::optional<Orphans> orphans_;
  std::optional<ExecWatch> execs_;
  std::optional<std::string> left_running_;  ///< The name of a process that outlived the command.
};

}  // namespace perftally::tool
