// Reads the two kinds of file in which runtimes name their code. The kernel's sources describe
// them, in tools/perf/Documentation: jit-interface.txt and jitdump-specification.txt.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "base/result.hpp"
#include "os/descriptor.hpp"
#include "profile/symbols/jit/code_history.hpp"

namespace perftally::profile {

/// A stamp is the size that the file had once the line was written. `path` is for messages.
Result<CodeHistory> read_perf_map(const os::Descriptor& file, const std::string& path);

struct Jitdump {
  CodeHistory own;
  /// By pid. A forked child may go on writing to its parent's file.
  std::map<std::int32_t, CodeHistory> of_children;
  /// False if the stamps are the CPU's time-stamp counter, and not nanoseconds.
  bool has_times = true;
};

/// Whether it is named as runtimes name them: jit-PID.dump.
bool is_jitdump_path(std::string_view path);

/// Reads each file once, however many processes have mapped it and by whatever paths.
class Jitdumps {
 public:
  /// A file that is cut off gives its whole records.
  Result<Jitdump>& read(const os::Descriptor& file, const std::string& path);

 private:
  /// Device and inode, then size and time, since the inode of a deleted file is used again.
  using Identity = std::tuple<std::uint64_t, std::uint64_t, std::int64_t, std::int64_t>;
  std::map<Identity, Result<Jitdump>> by_file_;
};

}  // namespace perftally::profile
