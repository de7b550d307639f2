// Follows the kernel's records of the start, end and name of each of a launched command's threads.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engines/perf_event/ring.hpp"
#include "events/machine/machine.hpp"
#include "os/descriptor.hpp"

namespace perftally::perf {

class ThreadHistory {
 public:
  struct Thread {
    std::string name;
    bool ended = false;
  };

  /// `process` must not have run yet. Its children's threads are included.
  static Result<ThreadHistory> open(pid_t process, os::Kernel& kernel,
                                    const events::Machine& machine);

  /// These descriptors become readable when update() has records to process.
  [[nodiscard]] std::vector<int> descriptors() const;
  /// Returns the threads that were born or have ended since the last call.
  std::vector<pid_t> update();

  [[nodiscard]] const std::map<pid_t, Thread>& threads() const { return threads_; }
  [[nodiscard]] bool lost_records() const { return lost_records_; }

 private:
  std::vector<os::Descriptor> events_;  ///< One for each CPU.
  std::vector<perf_event::Ring> rings_;
  std::map<pid_t, Thread> threads_;
  bool lost_records_ = false;
};

}  // namespace perftally::perf
