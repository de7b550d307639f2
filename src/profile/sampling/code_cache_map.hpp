// Gives samples that fell in a soft region the addresses of the program's own code, in place of
// those of the translator's copy. See translator/abi/code_log.hpp.
#pragma once

#include <sys/types.h>

#include <map>
#include <span>
#include <vector>

#include "os/descriptor.hpp"

namespace perftally::sampling {

class CodeCacheMap {
 public:
  /// Offers a log to the programs that this process starts from now on.
  void offer_log();
  /// Looks among these records for the logs of other processes.
  void find_logs(std::string_view records);
  /// Corrects the samples in place. They have the fields of `sample_type` up to the thread's id.
  void correct(std::span<char> records, std::uint64_t sample_type);

 private:
  struct Log {
    os::Descriptor file;  ///< The one that we offer, or else a process's memory.
    pid_t process = 0;
    off_t start = 0;
    std::uint64_t next = 0;
    bool was_stuck = false;  ///< The entry at `next` was not finished at the last reading either.
  };
  struct Copy {
    std::uint64_t end;
    std::uint64_t original;
  };
  using Copies = std::map<std::uint64_t, Copy>;

  /// False once its process has ended.
  bool read(Log& log);

  std::vector<Log> logs_;
  std::map<pid_t, Copies> copies_;
};

}  // namespace perftally::sampling
