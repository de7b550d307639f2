// Reads perf maps and jitdumps, the files in which JIT compilers name their code. Linux describes
// them in tools/perf/Documentation: jit-interface.txt and jitdump-specification.txt.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "base/result.hpp"
#include "os/descriptor.hpp"
#include "profile/symbols/jit/code_history.hpp"

namespace perftally::profile {

/// Each load's stamp is the file offset of the end of its line. `path` is used in messages.
Result<CodeHistory> read_perf_map(const os::Descriptor& file, const std::string& path);

struct Jitdump {
  CodeHistory own;
  /// Code written by forked children, by pid. A child may keep writing to its parent's file.
  std::map<std::int32_t, CodeHistory> of_children;
  /// False if the stamps are the CPU's time-stamp counter, and not nanoseconds.
  bool has_times = true;
};

/// Whether the file's name has the form jit-PID.dump.
bool is_jitdump_path(std::string_view path);

/// Caches jitdumps, so that each is read once however many processes and paths refer to it.
class Jitdumps {
 public:
  /// If the file is cut off, its complete records are still returned.
  Result<Jitdump>& read(const os::Descriptor& file, const std::string& path);

 private:
  /// Device, inode, size and time. The last two matter because a deleted file's inode is reused.
  using Identity = std::tuple<std::uint64_t, std::uint64_t, std::int64_t, std::int64_t>;
  std::map<Identity, Result<Jitdump>> by_file_;
};

}  // namespace perftally::profile
