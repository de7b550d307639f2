// Runs the scripts of --prepare and --cleanup, and ends their processes if the tool is interrupted.
#pragma once

#include <map>
#include <string>

#include "launch/process_state.hpp"

namespace perftally::tool {

class Hooks {
 public:
  /// Runs `script` in /bin/sh, unless it is empty. `flag` names the hook in an error.
  Result<void> run(std::string_view flag, const std::string& script, ProcessState& state);
  /// Sends SIGTERM to every process that a hook left running, and SIGKILL 2 s later.
  void end_children();

 private:
  void find_children(pid_t shell);
  void signal_children(int signal);

  /// The hooks' processes, with their start times to guard against reuse of a process id.
  std::map<pid_t, std::string> children_;
};

}  // namespace perftally::tool
