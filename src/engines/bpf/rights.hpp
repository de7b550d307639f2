// Reads from /proc whether a process has the capabilities that the bpf engine needs.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>

#include "os/files/file_tree.hpp"

namespace perftally::bpf {

struct Rights {
  bool bpf = false;      ///< CAP_BPF or CAP_SYS_ADMIN.
  bool perfmon = false;  ///< CAP_PERFMON or CAP_SYS_ADMIN.
  /// The process is in a user namespace, where capabilities do not grant BPF or perf access.
  bool confined = false;
  std::optional<uid_t> user;  ///< The effective user id.

  /// `process` is a directory in /proc, such as "self". If that is unreadable, the result has no
  /// rights. `set` is the label of a capability set in the status file.
  static Rights of(std::string_view process, const os::FileTree& files,
                   std::string_view set = "CapEff:");
};

}  // namespace perftally::bpf
