// Adopts the command's descendants whose parent has ended, to learn whether any outlives it.
#pragma once

#include <set>

#include "launch/child.hpp"

namespace perftally::tool {

/// Reaps the ended children that earlier runs left us: `kill -0` takes a zombie for alive.
/// Returns those that still run.
std::set<pid_t> reap_children_besides(const Child& running);

class Orphans {
 public:
  /// Make it before the command is released.
  explicit Orphans(const Child& command);
  Orphans(const Orphans&) = delete;
  Orphans& operator=(const Orphans&) = delete;
  ~Orphans();

  /// Reaps those that have ended, as init would.
  void reap();
  /// Once the command has ended: the name of one that goes on. It waits for those that only exit.
  /// With `awaits_readers`, it also gives those whose input has just ended the time to finish.
  std::optional<std::string> survivor(bool awaits_readers);
  /// Of those that were reaped. The command's own usage lacks it.
  [[nodiscard]] const rusage& usage() const { return usage_; }

 private:
  [[nodiscard]] std::vector<pid_t> other_children() const;
  void reap(pid_t orphan);

  const Child& command_;
  std::set<pid_t> older_;  ///< Children that we had before, such as those left by earlier runs.
  rusage usage_{};
};

}  // namespace perftally::tool
