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

/// Lasts for one run.
class Coverage {
 public:
  /// Make it before the counters are attached. `regions` may be null.
  Coverage(const MeasureOptions& options, const Watched& run, counting::OfferedTable* regions);

  /// For threads that perf_event counts natively. Call it before the command is released.
  void watch_execs(std::span<const pid_t> threads);
  /// For an engine that stops counting the moment that the command ends.
  void end_with_command() { counts_after_command_ = false; }

  /// Call keep_up() when one of these is ready to read, and at SIGCHLD.
  [[nodiscard]] std::vector<int> descriptors() const;
  void keep_up();
  void set_counting(bool on);
  /// Call before the last reading. `counting` is whether counting is still on.
  void end(bool counting);

  /// `usage` is the command's. Adds that of the descendants which it did not wait for.
  [[nodiscard]] rusage with_orphans(const rusage& usage) const;
  /// Flags the counts, by what is known so far.
  void qualify(ResultSection& section) const;
  /// Flags every part of a finished result, and notes why.
  void qualify(RunResult& result) const;

 private:
  [[nodiscard]] bool lost_exec() const { return counts_natively_ && execs_ && execs_->shortfall(); }

  const Child* command_;
  bool inherit_;
  bool counts_natively_ = false;
  bool counts_after_command_ = true;
  counting::OfferedTable* regions_;
  std::optional<Orphans> orphans_;
  std::optional<ExecWatch> execs_;
  std::optional<std::string> left_running_;  ///< The name of a process that outlived the command.
};

}  // namespace perftally::tool
