// In a region counted by the soft engine, samples fall in the translator's code cache. This class
// maps them back to the program's own addresses, using the log in translator/abi/code_log.hpp.
#pragma once

#include <sys/types.h>

#include <map>
#include <span>
#include <vector>

#include "os/descriptor.hpp"

namespace perftally::sampling {

class CodeCacheMap {
 public:
  /// Creates a log that programs started by this process from now on can write to.
  void offer_log();
  /// Searches these mapping records for logs in other processes' memory.
  void find_logs(std::string_view records);
  /// Rewrites the samples' addresses in place. `sample_type` tells where their pid field is.
  void correct(std::span<char> records, std::uint64_t sample_type);

 private:
  struct Log {
    os::Descriptor file;  ///< The log file that we created, or a process's /proc/PID/mem.
    pid_t process = 0;
    off_t start = 0;
    std::uint64_t next = 0;
    bool was_stuck = false;  ///< The entry at `next` was unfinished when the log was last read.
  };
  struct Copy {
    std::uint64_t end;
    std::uint64_t original;
  };
  using Copies = std::map<std::uint64_t, Copy>;

  /// Reads the log's new entries. Returns false once the log's process has ended.
  bool read(Log& log);

  std::vector<Log> logs_;
  std::map<pid_t, Copies> copies_;
};

}  // namespace perftally::sampling
