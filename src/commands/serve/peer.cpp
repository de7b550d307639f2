#include "commands/serve/peer.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <sstream>

#include "os/descriptor.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::tool {
namespace {

/// An IPv4 address is kept in its IPv6-mapped form, since either end may see it either way.
struct Endpoint {
  std::array<std::uint32_t, 4> words{};  ///< In network byte order, as is the port.
  std::uint16_t port = 0;
  std::uint32_t interface = 0;

  [[nodiscard]] bool is_ipv4() const {
    return words[0] == 0 && words[1] == 0 && words[2] == htonl(0xffff);
  }
  [[nodiscard]] std::span<const std::uint32_t> words_in(int family) const {
    return std::span{words}.last(family == AF_INET ? 1 : 4);
  }
};

std::optional<Endpoint> endpoint_of(const sockaddr* address) {
  if (address != nullptr && address->sa_family == AF_INET) {
    const auto& v4 = *reinterpret_cast<const sockaddr_in*>(address);
    return Endpoint{{0, 0, htonl(0xffff), v4.sin_addr.s_addr}, v4.sin_port};
  }
  if (address == nullptr || address->sa_family != AF_INET6) return std::nullopt;
  const auto& v6 = *reinterpret_cast<const sockaddr_in6*>(address);
  return Endpoint{std::to_array(v6.sin6_addr.s6_addr32), v6.sin6_port, v6.sin6_scope_id};
}

/// `get_name` is getsockname or getpeername.
std::optional<Endpoint> end_of(int connection, int (*get_name)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  return get_name(connection, address, &size) == 0 ? endpoint_of(address) : std::nullopt;
}

/// True also if the machine's addresses cannot be listed.
bool is_own_address(const Endpoint& endpoint) {
  if (endpoint.is_ipv4() && ntohl(endpoint.words[3]) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
    return true;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return true;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list{first, freeifaddrs};
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const auto own = endpoint_of(entry->ifa_addr);
    if (own && own->words == endpoint.words) return true;
  }
  return false;
}

/// Asks the kernel's sock_diag about the socket that is connected from `source` to `destination`.
std::optional<inet_diag_msg> look_up_socket(const Endpoint& source, const Endpoint& destination) {
  const std::uint8_t family = source.is_ipv4() ? AF_INET : AF_INET6;
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{.nlmsg_len = sizeof request,
             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
             .nlmsg_flags = NLM_F_REQUEST},
            {.sdiag_family = family,
             .sdiag_protocol = IPPROTO_TCP,
             .id = {.idiag_sport = source.port,
                    .idiag_dport = destination.port,
                    .idiag_if = source.interface,
                    .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  std::ranges::copy(source.words_in(family), request.body.id.idiag_src);
  std::ranges::copy(destination.words_in(family), request.body.id.idiag_dst);

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};
  // The kernel has replied by the time that send() returns.
  const os::Descriptor kernel{socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)};
  if (send(kernel.get(), &request, sizeof request, 0) < 0 ||
      recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  // Where there is no such connection, the kernel offers whatever listens on the source's port.
  return reply.body.idiag_state == TCP_LISTEN ? std::nullopt : std::optional{reply.body};
}

/// A socket that was closed lingers with no inode, and may then show root as its user.
std::optional<SocketOwner> unless_closed(SocketOwner owner) {
  return owner.inode != 0 ? std::optional{owner} : std::nullopt;
}

/// Formats an endpoint as /proc/net/tcp and tcp6 do.
std::string in_table_form(const Endpoint& endpoint, int family) {
  std::string text;
  for (const std::uint32_t word : endpoint.words_in(family)) text += fmt::format("{:08X}", word);
  return fmt::format("{}:{:04X}", text, ntohs(endpoint.port));
}

}  // namespace

std::optional<SocketOwner> owner_in_socket_tables(int connection) {
  const auto ours = end_of(connection, getsockname);
  const auto theirs = end_of(connection, getpeername);
  if (!ours || !theirs) return std::nullopt;
  for (const int family : {AF_INET, AF_INET6}) {
    if (family == AF_INET && !theirs->is_ipv4()) continue;
    const auto table = os::read_file(family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6");
    const std::string ends =
        fmt::format(" {} {} ", in_table_form(*theirs, family), in_table_form(*ours, family));
    const std::size_t at = table ? table->find(ends) : std::string::npos;
    if (at == std::string::npos) continue;
    // "STATE QUEUES TIMER RETRANSMITS UID TIMEOUT INODE"
    std::istringstream fields{table->substr(at + ends.size(), table->find('\n', at) - at)};
    SocketOwner owner;
    std::string skipped;
    fields >> skipped >> skipped >> skipped >> skipped >> owner.user >> skipped >> owner.inode;
    return unless_closed(owner);
  }
  return std::nullopt;
}

Peer identify_peer(int connection) {
  const auto ours = end_of(connection, getsockname);
  const auto theirs = end_of(connection, getpeername);
  if (!ours || !theirs) return {};
  if (const auto found = look_up_socket(*theirs, *ours))
    return {.owner = unless_closed({found->idiag_uid, found->idiag_inode})};
  if (!is_own_address(*theirs)) return {.is_local = false};
  const bool has_sock_diag = look_up_socket(*ours, *theirs).has_value();
  return {.owner = has_sock_diag ? std::nullopt : owner_in_socket_tables(connection)};
}

}  // namespace perftally::tool
