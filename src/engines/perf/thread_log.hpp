// Splits the counts of a launched command by thread, without ptrace and without missing any.
//
// An inherited counter adds each thread's counts to one total, but can also report them when the
// thread ends. Whatever was not reported belongs to the one thread that held the original.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engines/perf/ring.hpp"
#include "engines/perf/session.hpp"

namespace perftally::perf {

struct ThreadCounts {
  pid_t thread = 0;
  std::string name;
  std::vector<Count> counts;
};

class ThreadLog {
 public:
  /// `target` is that of `session`: a process that has not yet run, with `log_exits`, and tied to
  /// every CPU, since the kernel gives an inherited counter a ring only then.
  static Result<ThreadLog> open(const Session& session, const Target& target, os::Kernel& kernel,
                                const events::Machine& machine);

  /// Call every few milliseconds while the command runs, so that the rings do not fill.
  void drain();

  /// Call once the command has ended. `end` is the session's last snapshot.
  std::vector<ThreadCounts> split(const Session& session, const Snapshot& end,
                                  std::vector<std::string>& notes);

 private:
  /// A thread took a name, or was born with that of `creator`.
  struct Naming {
    std::uint64_t time = 0;
    pid_t thread = 0;
    pid_t creator = 0;
    std::string name;
  };

  explicit ThreadLog(pid_t process) : process_(process) {}
  void take_naming(std::uint32_t type, std::span<const std::byte> body);
  void take_exit(std::size_t counter, std::uint32_t type, std::span<const std::byte> body);
  std::map<pid_t, std::string> replay_names();

  pid_t process_;
  std::vector<os::Descriptor> naming_events_;
  std::vector<Ring> naming_rings_;  ///< One for each CPU.
  std::vector<Ring> exit_rings_;    ///< One for each counter.
  std::vector<Naming> namings_;
  std::vector<std::map<pid_t, Usage>> reported_;  ///< For each counter.
  bool lost_records_ = false;
};

}  // namespace perftally::perf
