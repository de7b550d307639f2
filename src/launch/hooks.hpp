// Runs --prepare and --cleanup, and ends what they started when the tool is told to stop.
#pragma once

#include <map>
#include <string>

#include "launch/process_state.hpp"

namespace perftally::tool {

class Hooks {
 public:
  /// Runs `script`, if there is one, in /bin/sh. `flag` is for the error.
  Result<void> run(std::string_view flag, const std::string& script, ProcessState& state);
  /// Sends SIGTERM to all that hooks have left running, and SIGKILL 2 s later.
  void end_children();

 private:
  void find_children(pid_t shell);
  void signal_children(int signal);

  /// With each one's start time, which tells it from a later process of the same ID.
  std::map<pid_t, std::string> children_;
};

}  // namespace perftally::tool
