// Finds out which local user, if any, is at the other end of a TCP connection.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace perftally::tool {

struct SocketOwner {
  uid_t user = 0;  ///< Who created the socket.
  std::uint64_t inode = 0;
};

struct Peer {
  /// False only if its address is known to be another machine's.
  bool is_local = true;
  /// Empty unless a process in our network namespace still has its socket open.
  std::optional<SocketOwner> owner;
};

Peer identify_peer(int connection);

/// Finds the owner in /proc/net/tcp: a slower fallback for kernels that lack sock_diag.
std::optional<SocketOwner> owner_in_socket_tables(int connection);

}  // namespace perftally::tool
