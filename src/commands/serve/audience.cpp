#include "commands/serve/audience.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <limits>

#include "base/text.hpp"
#include "engines/bpf/rights.hpp"

namespace perftally::tool {
namespace {

std::optional<uid_t> user_named(std::string_view name) {
  const passwd* account = getpwnam(std::string{name}.c_str());
  return account != nullptr ? std::optional{account->pw_uid} : std::nullopt;
}

bool holds_socket(const std::string& process, std::uint64_t inode, const os::FileTree& files) {
  const std::string directory = fmt::format("/proc/{}/fd/", process);
  const std::string socket = fmt::format("socket:[{}]", inode);
  return std::ranges::any_of(files.list(directory), [&](const std::string& fd) {
    std::error_code ignored;
    return std::filesystem::read_symlink(files.locate(directory + fd), ignored) == socket;
  });
}

/// Only ambient capabilities count: anyone can pass a socket to a privileged program such as su.
/// We see the descriptors of another user's process only if we are root.
bool is_held_with_perfmon(const SocketOwner& owner, const os::FileTree& files) {
  if (geteuid() != 0) return false;
  return std::ranges::any_of(files.list("/proc"), [&](const std::string& process) {
    if (!parse_unsigned(process, 10)) return false;
    const bpf::Rights rights = bpf::Rights::of(process, files, "CapAmb:");
    return rights.perfmon && rights.user == owner.user && holds_socket(process, owner.inode, files);
  });
}

}  // namespace

Result<void> Audience::allow(std::string_view list) {
  for (const std::string_view item : split(list, ',')) {
    const auto number = parse_unsigned(item, 10);
    if (item == "all") {
      everyone = true;
    } else if (const auto user = user_named(item)) {
      users.insert(*user);
    } else if (number && *number < std::numeric_limits<uid_t>::max()) {
      users.insert(static_cast<uid_t>(*number));
    } else {
      return Error{Errc::invalid_argument, fmt::format("there is no user '{}'", printable(item)),
                   "give names or numeric ids, separated by commas, or `all`"};
    }
  }
  return {};
}

Result<void> Audience::admit(const Peer& peer, const os::FileTree& files) const {
  if (everyone || (other_machines && !peer.is_local)) return {};
  // This setting and the `prometheus` user are looked up each time, since either may change.
  if (files.read_integer("/proc/sys/kernel/perf_event_paranoid").value_or(1) <= 0) return {};
  if (!peer.owner) {
    return Error{Errc::permission, "cannot tell which user a client is",
                 "connect with no address translation, or start serve with --allow all"};
  }
  const uid_t user = peer.owner->user;
  if (user == 0 || user == geteuid() || users.contains(user) || user == user_named("prometheus") ||
      is_held_with_perfmon(*peer.owner, files)) {
    return {};
  }
  return Error{
      Errc::permission,
      fmt::format("user {} may not count whole CPUs, and so may not read the counts", user),
      fmt::format("start serve with --allow {}", user)};
}

}  // namespace perftally::tool
