// Decides which clients may read the exporter's counts. The counts reveal what other users'
// programs do, so by default a local client needs the right to count whole CPUs.
#pragma once

#include <set>
#include <string_view>

#include "base/result.hpp"
#include "commands/serve/peer.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::tool {

struct Audience {
  std::set<uid_t> users;  ///< Admitted besides `prometheus` and users who may count whole CPUs.
  bool everyone = false;
  bool other_machines = false;

  /// Adds the users of a list of names and numeric ids, separated by commas, or "all".
  Result<void> allow(std::string_view list);

  /// Fails if `peer` may not read the counts. The peer is sent the error. `files` must hold /proc.
  [[nodiscard]] Result<void> admit(const Peer& peer, const os::FileTree& files) const;
};

}  // namespace perftally::tool
