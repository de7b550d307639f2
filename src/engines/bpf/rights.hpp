// The capabilities that the bpf engine needs, as /proc shows them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>

#include "os/files/file_tree.hpp"

namespace perftally::bpf {

struct Rights {
  bool bpf = false;      ///< CAP_BPF or CAP_SYS_ADMIN.
  bool perfmon = false;  ///< CAP_PERFMON or CAP_SYS_ADMIN.
  /// The process is in a user namespace, so whatever it holds there is worth nothing here.
  bool confined = false;
  std::optional<uid_t> user;  ///< Its effective one.

  /// `process` is a directory of /proc, such as "self". One that cannot be read has none.
  /// `set` labels a set of capabilities in its status file.
  static Rights of(std::string_view process, const os::FileTree& files,
                   std::string_view set = "CapEff:");
};

}  // namespace perftally::bpf
