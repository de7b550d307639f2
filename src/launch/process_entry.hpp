// What /proc/PID/stat says of a process.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace perftally::tool {

struct ProcessEntry {
  std::string name;
  char state = 0;  ///< As `ps` shows it.
  pid_t parent = 0;
  pid_t session = 0;
  bool exiting = false;
  std::string start_time;  ///< Tells it from a later process of the same ID.

  /// Empty if there is no such process.
  static std::optional<ProcessEntry> of(pid_t id);
};

}  // namespace perftally::tool
