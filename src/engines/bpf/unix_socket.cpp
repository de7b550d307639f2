#include "engines/bpf/unix_socket.hpp"

#include <poll.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace perftally::bpf {
namespace {

constexpr int socket_flags = SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr std::size_t most_descriptors = 253;  // The kernel's limit for one message.
constexpr std::size_t most_bytes = 32 << 10;

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> bytes{};
};

/// Creates a socket, and calls `action` (bind or connect) on it. Sets errno on failure.
os::Descriptor socket_at(const std::string& name, int (*action)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  os::Descriptor socket{::socket(AF_UNIX, SOCK_SEQPACKET | socket_flags, 0)};
  if (socket && action(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) {
    const int cause = errno;
    socket.reset();
    errno = cause;
  }
  return socket;
}

}  // namespace

Result<UnixSocket> UnixSocket::listen(const std::string& name) {
  os::Descriptor socket = socket_at(name, ::bind);
  if (socket && ::listen(socket.get(), SOMAXCONN) == 0) return UnixSocket{std::move(socket)};
  const bool taken = errno == EADDRINUSE;
  Error error = system_error(errno, "cannot listen on a unix socket");
  error.code = taken ? Errc::resources : Errc::io;
  return error;
}

std::optional<UnixSocket> UnixSocket::connect(const std::string& name) {
  os::Descriptor socket = socket_at(name, ::connect);
  return socket ? std::optional{UnixSocket{std::move(socket)}} : std::nullopt;
}

std::optional<UnixSocket> UnixSocket::accept() const {
  os::Descriptor socket{accept4(fd(), nullptr, nullptr, socket_flags)};
  return socket ? std::optional{UnixSocket{std::move(socket)}} : std::nullopt;
}

std::optional<ucred> UnixSocket::peer() const {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(fd(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) return std::nullopt;
  return credentials;
}

bool UnixSocket::send(std::string bytes, std::span<const int> descriptors) const {
  if (descriptors.size() > most_descriptors) return false;
  iovec data{bytes.data(), bytes.size()};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  Control control;
  if (!descriptors.empty()) {
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  return sendmsg(fd(), &header, MSG_NOSIGNAL) == std::ssize(bytes);
}

std::optional<SocketMessage> UnixSocket::receive(int timeout_ms) const {
  pollfd watched{.fd = fd(), .events = POLLIN};
  while (poll(&watched, 1, timeout_ms) < 0 && errno == EINTR) timeout_ms /= 2;

  SocketMessage message{.bytes = std::string(most_bytes, '\0')};
  iovec data{message.bytes.data(), message.bytes.size()};
  Control control;
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.bytes.data(),
                .msg_controllen = control.bytes.size()};
  const ssize_t size = recvmsg(fd(), &header, MSG_CMSG_CLOEXEC);
  if (size < 0) return std::nullopt;
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    std::vector<int> numbers((part->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(part), numbers.size() * sizeof(int));
    for (const int number : numbers) message.descriptors.emplace_back(number);
  }
  if (size == 0 || (header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0) return std::nullopt;
  message.bytes.resize(static_cast<std::size_t>(size));
  return message;
}

}  // namespace perftally::bpf
