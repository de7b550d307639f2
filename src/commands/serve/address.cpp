#include "commands/serve/address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <cerrno>
#include <limits>

#include "base/text.hpp"

namespace perftally::tool {
namespace {

union SocketAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

bool is_ipv6(std::string_view host) { return host.find(':') != std::string_view::npos; }

std::optional<SocketAddress> to_socket_address(const Address& address) {
  SocketAddress out{};
  int parsed = 0;
  if (is_ipv6(address.host)) {
    out.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(address.port)};
    parsed = inet_pton(AF_INET6, address.host.c_str(), &out.v6.sin6_addr);
  } else {
    out.v4 = {.sin_family = AF_INET, .sin_port = htons(address.port)};
    parsed = inet_pton(AF_INET, address.host.c_str(), &out.v4.sin_addr);
  }
  return parsed == 1 ? std::optional{out} : std::nullopt;
}

Error not_an_address(std::string_view text) {
  return {Errc::invalid_argument, fmt::format("'{}' is not a numeric address and a port", text),
          "write it as 127.0.0.1:9771 or [::1]:9771; port 0 picks a free one"};
}

Error cannot_listen(int errno_value, const Address& address) {
  const char* fix = "choose another address with --listen";
  if (errno_value == EADDRINUSE) {
    fix = "stop what listens there, or choose another port with --listen; port 0 picks a free one";
  } else if (errno_value == EACCES) {
    fix = "choose a port above 1023 with --listen";
  } else if (errno_value == EADDRNOTAVAIL || errno_value == EAFNOSUPPORT) {
    fix = "give --listen an address that this machine has, such as 127.0.0.1:9771";
  } else if (errno_value == EMFILE) {
    fix = "raise `ulimit -n`";
  }
  return system_error(errno_value, fmt::format("cannot listen on {}", address.text()), fix);
}

}  // namespace

Result<Address> Address::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  std::string_view host = has_host ? text.substr(0, colon) : "";
  const auto port = parse_unsigned(has_host ? text.substr(colon + 1) : text, 10);
  if (!port || *port > std::numeric_limits<std::uint16_t>::max()) return not_an_address(text);

  Address address{.port = static_cast<std::uint16_t>(*port)};
  if (host.empty() || host == "localhost") return address;
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  address.host = host;
  if (bracketed != is_ipv6(host) || !to_socket_address(address)) return not_an_address(text);
  return address;
}

std::string Address::text() const {
  return is_ipv6(host) ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

bool Address::is_loopback() const {
  const auto numeric = to_socket_address(*this);
  if (!numeric) return false;
  const in6_addr& v6 = numeric->v6.sin6_addr;
  if (is_ipv6(host) && !IN6_IS_ADDR_V4MAPPED(&v6)) return IN6_IS_ADDR_LOOPBACK(&v6);
  const std::uint32_t v4 = is_ipv6(host) ? v6.s6_addr32[3] : numeric->v4.sin_addr.s_addr;
  return ntohl(v4) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

std::optional<std::string> Address::warning() const {
  if (is_loopback()) return std::nullopt;
  return fmt::format(
      "{} is beyond loopback: any other machine or container that can reach it can read the counts "
      "and the cgroups' names, with no password and no encryption",
      text());
}

Result<Listener> listen_on(const Address& address) {
  auto numeric = to_socket_address(address);
  if (!numeric) return not_an_address(address.text());
  const int family = numeric->any.sa_family;
  Listener listener{os::Descriptor{socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)},
                    address};
  if (!listener.socket) return cannot_listen(errno, address);

  const int fd = listener.socket.get();
  const int on = 1;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);  // A restart need not wait.
  socklen_t size = family == AF_INET6 ? sizeof numeric->v6 : sizeof numeric->v4;
  if (bind(fd, &numeric->any, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
      getsockname(fd, &numeric->any, &size) != 0) {
    return cannot_listen(errno, address);
  }
  listener.address.port = ntohs(family == AF_INET6 ? numeric->v6.sin6_port : numeric->v4.sin_port);
  return listener;
}

}  // namespace perftally::tool
