// The interface of the two ways to split a launched command's counts by thread, without ptrace.
#pragma once

#include <string>
#include <vector>

#include "engines/perf/session.hpp"

namespace perftally::perf {

struct ThreadCounts {
  pid_t thread = 0;
  std::string name;
  std::vector<Count> counts;
  bool incomplete = false;  ///< The thread did more than its counts show.
};

class ThreadSplitter {
 public:
  virtual ~ThreadSplitter() = default;

  /// Call update() when one of these is ready to read.
  [[nodiscard]] virtual std::vector<int> descriptors() const = 0;
  virtual void update() = 0;
  /// Call when the command's own session is enabled or disabled.
  virtual void set_counting(bool /*on*/) {}

  /// The counts since the last call. Empty if the splitter cannot see threads that still run.
  virtual std::vector<ThreadCounts> interval() { return {}; }
  /// Call this once the command has ended. `end` is the last snapshot of the command's session.
  virtual std::vector<ThreadCounts> totals(const Snapshot& end,
                                           std::vector<std::string>& notes) = 0;
};

}  // namespace perftally::perf
