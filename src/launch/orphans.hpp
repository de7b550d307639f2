// Adopts the command's orphaned descendants (as a subreaper), to learn if any outlives the command.
#pragma once

#include <set>

#include "launch/child.hpp"

namespace perftally::tool {

/// Reaps ended children from earlier runs, since `kill -0` takes a zombie for a live process.
/// Returns the children that are still running.
std::set<pid_t> reap_children_besides(const Child& running);

class Orphans {
 public:
  /// Construct this before the command is released.
  explicit Orphans(const Child& command);
  Orphans(const Orphans&) = delete;
  Orphans& operator=(const Orphans&) = delete;
  ~Orphans();

  /// Reaps the orphans that have ended, as init would.
  void reap();
  /// After the command has ended: the name of an orphan that keeps running, if there is one. Waits
  /// for orphans that are about to exit. With `awaits_readers`, also gives orphans whose input pipe
  /// has just closed time to finish.
  std::optional<std::string> survivor(bool awaits_readers);
  /// The resources that the reaped orphans used, which the command's own usage does not include.
  [[nodiscard]] const rusage& usage() const { return usage_; }

 private:
  [[nodiscard]] std::vector<pid_t> other_children() const;
  void reap(pid_t orphan);

  const Child& command_;
  std::set<pid_t> older_;  ///< Children that we had before, such as those left by earlier runs.
  rusage usage_{};
};

}  // namespace perftally::tool
