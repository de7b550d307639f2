// Who may read the exporter's counts. They show what other users' programs do, so by default a
// local user must have the right to count whole CPUs.
#pragma once

#include <set>
#include <string_view>

#include "base/result.hpp"
#include "commands/serve/peer.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::tool {

struct Audience {
  std::set<uid_t> users;  ///< Besides those who may count, and the `prometheus` account.
  bool everyone = false;
  bool other_machines = false;

  /// Adds the users of a list of names and numeric ids, separated by commas, or "all".
  Result<void> allow(std::string_view list);

  /// The error is for the client to read. `files` has /proc.
  [[nodiscard]] Result<void> admit(const Peer& peer, const os::FileTree& files) const;
};

}  // namespace perftally::tool
